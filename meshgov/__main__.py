from meshgov.cli.main import main

main()
