def test_closing_on_prose_records_who_judged_and_the_citation_outlives_the_room(world):
    world.ask()
    world.say("bee", "all filed")
    world.row()
    citation = world.rooms.fetch("bee", 2).citation
    world.remake()
    result = world.qm.close_assignment("a-1", citation, summary="14 filed")
    assert (result["judged_by"], result["evidence"]) == ("quartermaster", citation)
    assert world.qm.close_assignment("a-1", citation)["repeated"]
    assert world.row()["standing"].startswith("taken as done by quartermaster")
