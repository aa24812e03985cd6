from coop_substrate.cli.main import program

program()
