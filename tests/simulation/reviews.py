"""Reviews and reworks: each is called for, is asked once, and no author reviews its own work."""

import re
from dataclasses import replace

from simulation import cast
from simulation.part import Part
from simulation.record import OWNER, Wish, require
from simulation.standing import STUCK, Decision, attempts, last_decision, reviewer_of, standing_of

_DECISION = re.compile(r"/(ruling|reviewer|skipped|cancel) ([ag]-\d+) ?(\S*)")


class Reviews(Part):
    STEPS = {
        "owner_asks_for_reviewed_work": 9,
        "work_moves_on": 24,
        "owner_overrules": 4,
        "owner_names_a_reviewer": 3,
        "owner_decides_on_stuck_work": 9,
        "graph_comes_to_rest": 3,
    }
    NEEDS = ("chains",)
    JOURNALLED = ("_authors",)
    JUDGES_FIRST = True  # It works out what a review or a rework stands for, which the other parts need.

    def __init__(self, fleet):
        super().__init__(fleet)
        self._authors = {}  # By id: who has said that it was at work on it.
        self._decided = []  # (id, line) for each decision of the owner's that any journal has recorded.
        self._is_redoing = False

    def _some_agent(self):
        return self.random.choice(list(self.record.home_rooms))

    def _standings(self):
        """Return how each piece of work stands, except what ships karma or comes from a schedule."""
        ids = [id for id in [*self.record.work, *self.record.held] if self.record.wish_for(id).is_for_graphs]
        return list(dict.fromkeys(standing_of(self.record, id) for id in ids))

    def _some_id(self, *stages):
        """Return the id of work at one of these stages, or now and then of any."""
        standings = self._standings()
        fitting = [standing for standing in standings if standing.stage in stages]
        if not (among := fitting if self.random.random() < 0.85 else standings):
            return None
        standing = self.random.choice(among[-4:])
        return self.random.choice(
            [standing.id] * 5 + [standing.review or standing.id, *attempts(self.record, standing.id)]
        )

    def _delegate_reviewed_work(self):
        name, reviewer = self.random.sample(list(self.record.home_rooms), 2)
        cast.owner_delegates(self.fleet, name=self.random.choice([name] * 4 + [None]), reviewer=reviewer)

    def owner_asks_for_reviewed_work(self):
        self._delegate_reviewed_work()
        for _ in range(self.random.randrange(3)):
            self.fleet.judge_events()
            if ids := [*self.record.waiting()[-1:], *(work.id for work in self.record.open_work()[-2:])]:
                cast.owner_delegates(self.fleet, after=self.random.sample(ids, self.random.randint(1, len(ids))))

    def work_moves_on(self):
        """Have agents end some work, mostly the newest, so that rounds of review follow one another."""
        is_harsh = self.random.random() < 0.15
        if is_harsh:
            self._delegate_reviewed_work()
        for _ in range(7 if is_harsh else self.random.randint(1, 4)):
            self.fleet.judge_events()
            if still_open := [work for work in self.record.open_work() if work.wish.is_for_graphs]:
                is_newest = is_harsh or self.random.random() < 0.5
                self.agent_ends(still_open[-1] if is_newest else self.random.choice(still_open), is_harsh)
            if self.random.random() < 0.85:
                self.fleet.tick()
        if is_harsh and self.random.random() < 0.5:
            self.graph_comes_to_rest()

    def agent_ends(self, work, is_harsh):
        team = [nick for nick, room in self.record.home_rooms.items() if room == work.room]
        if (nick := work.agent or self.random.choice(team or [""])) not in self.record.home_rooms:
            return
        runners, job = self.fleet.part("runners"), None
        if runners.is_on:
            runners.side.catch_up(nick)
            if runners.side.is_launched(nick):  # Only its jobs speak for it.
                job = runners.side.running_jobs().get(nick)
                if not (work := job and self.record.work.get(job.id)):
                    return
        if work.wish.review_of:
            verb = "reject" if is_harsh else self.random.choice(["approve"] * 5 + ["reject"] * 2 + ["done", "failed"])
        else:
            verdicts = ["approve", "reject"] if work.wish.is_for_graphs and not work.has_check else []
            verb = "done" if is_harsh else self.random.choice(["done"] * 14 + ["failed"] * 4 + verdicts)
        if job:
            job.exit(int(verb == "failed"), stdout=f"{verb} at step {self.fleet.steps}\n")
            runners.side.catch_up(nick)
        else:
            self.rooms.say(work.room, nick, f"[{work.id}] {verb}: at step {self.fleet.steps}")

    def owner_overrules(self):
        if id := self._some_id("in review", "rejected", "unreviewed", "needs rework"):
            self.fleet.owner_does("overrule", id=id, verdict=self.random.choice(["approve", "reject"]), text="I say so")

    def owner_names_a_reviewer(self):
        if id := self._some_id("under way", "in review", "unreviewed", "rejected", "accepted"):
            nicks = [self._some_agent(), self._some_agent(), *sorted(self._authors.get(id, ()))]
            self.fleet.owner_does("review", id=id, by=self.random.choice(nicks))

    def _stuck_forerunner(self):
        """Return the id of stuck work that something waits for. If there is none, the owner cancels some."""
        ids = [id for waiter in self.record.waiting() for id in self.record.held[waiter].forerunners()]
        awaited = {standing_of(self.record, id) for id in ids}
        standings = [standing for standing in self._standings() if standing in awaited]
        if stuck := [standing.id for standing in standings if standing.stage in STUCK]:
            return self.random.choice(stuck)
        if under_way := [standing.id for standing in standings if standing.stage == "under way"]:
            self.fleet.owner_does("cancel", id=(id := self.random.choice(under_way)))
            return id
        return None

    def owner_decides_on_stuck_work(self):
        id = self._stuck_forerunner() if self.random.random() < 0.6 else None
        if not (id := id or self._some_id(*STUCK)):
            return
        if (action := self.random.choice(["skip", "drop", "redo", "redo"])) != "redo":
            self.fleet.owner_does(action, id=id)
            return
        text, agent = self.random.choice([None, "once more"]), self.random.choice([None, self._some_agent()])
        self.fleet.judge_events()
        self._is_redoing = True
        self.fleet.owner_does("redo", id=id, text=text, agent=agent)
        self._is_redoing = False

    def graph_comes_to_rest(self):
        self.fleet.rooms_return()
        self.fleet.lull()

    def event(self, kind, id, data):
        if kind in ("intended", "deferred") and (data.get("review_of") or data.get("redo_of")):
            if id not in self.record.held:
                self._derive(id, data)
        elif kind in ("ruled", "reviewer_set"):
            self._take_decision(id, data)
        elif kind == "disregarded":
            self._excuse_if_read_early(data["message"])
        elif kind in ("heard", "closed") and id in self.record.work:
            self._take_word(self.record.work[id], kind, self.record.copies_of(data["message"])[0])

    def _take_word(self, work, kind, line):
        if line.verb and line.verb != "declined":
            self._authors.setdefault(work.id, set()).add(line.nick)
        if kind == "closed" and work.wish.review_of:
            self.fleet.note(f"review ended with {work.verdict or 'no verdict'}")
            if work.verdict:
                self._check_not_an_author(line.nick, work.wish.review_of, line)
            standing = standing_of(self.record, work.id)
            self.fleet.tally["last round rejected"] += (standing.stage, standing.review) == ("rejected", work.id)

    def _take_decision(self, id, data):
        lines = [line for line in self.record.copies_of(data["message"]) if line.nick == OWNER]
        found = lines and _DECISION.match(lines[0].text)
        is_said = found and (found[2] == id or found[2] == self.record.wish_for(id).goal)
        require("reviews", is_said, f"the owner never decided that of {id}", data)
        word = {"ruling": found[3], "skipped": "skip"}.get(found[1], found[1])
        self.fleet.note(f"owner's decision: {word}")
        self.record.decisions.setdefault(id, []).append(Decision(lines[-1], word, found[3]))
        if word != "cancel":  # That is of a goal, and may come back from its copy instead.
            self._decided.append((id, lines[-1]))

    def _excuse_if_read_early(self, message):
        """Let a restored journal lose an approval or a skip that it reads before the end of its work."""
        found = re.match(r"/ruling (\S+) approve|/skipped (\S+)", message["text"])
        if found and not (self.record.outcome_of(id := found[1] or found[2]) or id in self.record.dropped):
            self._decided = [(id, line) for id, line in self._decided if line.nonce != message.get("nonce")]

    def _derive(self, id, data):
        """Work out what a new review or rework stands for, and require that something calls for it."""
        record, of = self.record, data.get("review_of") or data["redo_of"]
        earlier, standing = record.wish_for(of), standing_of(record, of)
        wish = Wish(data.get("agent") or data["room"], plan=earlier.plan, parent=earlier.parent, round=earlier.round)
        if data.get("review_of"):
            wish.review_of, wish.parent, order = of, None, last_decision(record, of, "reviewer")
            stage, nick, cause = "needs review", reviewer_of(record, of), order and order.line.nonce
        else:
            wish = self._rework(wish, of, standing)
            decision = last_decision(record, of, "reject")
            stage, nick = "needs rework", record.work[of].agent if of in record.work else None
            cause = decision.line.nonce if decision else standing.review
        if self._is_redoing:
            self.fleet.note("owner retried")
        else:
            require("reviews", standing[:2] == (stage, of), f"nothing calls for {id}", standing, data)
            is_meant = record.current(nick) == record.current(wish.name)
            require("reviews", is_meant, f"{id} is not for {nick}", data)
            self.fleet.note("review asked" if wish.review_of else "work sent back")
            wish.occasion = stage, of, cause
        wish.lines_before = record.derived[id].lines_before if id in record.derived else len(record.lines)
        record.derived[id] = wish

    def _rework(self, wish, of, standing):
        record, reviewer = self.record, reviewer_of(self.record, of)
        if not (work := record.work.get(of)):  # It was dropped, and its stand-in waits for the same work.
            return replace(record.held[of], name=wish.name, redo_of=of, reviewer=reviewer, id=None, due=None)
        if (review := record.work.get(standing.review)) and review.verdict and standing.id == of:
            reviewer = review.agent
        wish.round += bool(reviewer and work.outcome == "done")
        check = work.wish.check if work.has_check else None
        return replace(wish, redo_of=of, reviewer=reviewer, check=check, normal_minutes=work.normal_minutes)

    def _check_not_an_author(self, nick, id, line):
        authors = {author for attempt in attempts(self.record, id) for author in self._authors.get(attempt, ())}
        is_an_author = self.record.current(nick) in map(self.record.current, authors)
        require("reviews", not is_an_author, f"{nick} reviews its own work, {id}", line)

    def post(self, line):
        if line.verb != "request":
            return
        wish = self.record.wish_of(line.tag, line.text)
        if wish.review_of:
            self._check_not_an_author(line.to, wish.review_of, line)
        if line.tag not in self.record.work:
            self._check_is_the_first(line, wish)
            for earlier in wish.forerunners():
                self._check_decisions_are_kept(attempts(self.record, standing_of(self.record, earlier).id))

    def _check_is_the_first(self, line, wish):
        """Require that no room shows this step as asked. A repeat in its room, with its nonce, is the same message."""
        twins = [id for id, other in self.record.derived.items() if wish.occasion and other.occasion == wish.occasion]
        for id in {*twins, *({line.tag} & self.record.held.keys())}:
            standing = list(filter(self.record.still_stands, self.record.requests.get(id, ())))
            is_a_repeat = any((asked.room, asked.nonce) == (line.room, line.nonce) for asked in standing)
            require("reviews", is_a_repeat or not standing, f"{id} is asked twice", line, standing)

    def _check_decisions_are_kept(self, ids):
        for id, line in self._decided:
            if id in ids and self.rooms.holds(line):
                is_kept = any(decision.line.nonce == line.nonce for decision in self.record.decisions.get(id, ()))
                require("reviews", is_kept, f"the owner's decision on {id} was lost", line)

    def at_rest(self):
        if self.rooms.are_healthy():
            self._check_decisions_are_kept([work.id for work in self.record.work.values() if work.outcome == "done"])


class Relapses(Part):
    """A backup from before some rounds of review is restored, and a tick runs while one room can't be read."""

    STEPS = {"rounds_are_restored": 4, "release_is_restored": 3}
    NEEDS = ("reviews", "chains")

    def rounds_are_restored(self):
        reviews, backups = self.fleet.part("reviews"), self.fleet.part("backups")
        for step in self.random.sample([reviews.owner_asks_for_reviewed_work, backups.owner_backs_up], 2):
            step()
            self.fleet.judge_events()
        reviews.work_moves_on()
        self.random.choice([reviews.owner_overrules, reviews.owner_names_a_reviewer, reviews.work_moves_on])()
        lately_asked = [lines[-1].room for lines in self.record.requests.values()][-2:]
        self._restore_without(self.random.choice(["desk", *lately_asked * 3]))

    def release_is_restored(self):
        """Restore a backup from before a held request was posted, while the room that has it can't be read."""
        plain = [work for work in self.record.open_work() if not (work.wish.reviewer or work.wish.review_of)]
        if not plain:
            return
        work = self.random.choice(plain)
        elsewhere = [nick for nick, room in self.record.home_rooms.items() if room != work.room]
        cast.owner_delegates(self.fleet, after=work.id, name=self.random.choice(elsewhere))
        self.fleet.judge_events()
        self.fleet.part("backups").owner_backs_up()
        self.fleet.part("reviews").agent_ends(work, is_harsh=True)
        self.fleet.tick()
        self._restore_without(list(self.record.requests.values())[-1][-1].room)

    def _restore_without(self, room):
        self.rooms.unreadable.add(room)
        self.fleet.part("backups").owner_restores()
        self.fleet.tick()
        self.rooms.unreadable.discard(room)
        self.record.news += 1
