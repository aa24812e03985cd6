from quartermaster.cli.main import main

main()
