from lagwise.cli.main import main

main()
