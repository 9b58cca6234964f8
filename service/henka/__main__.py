from henka.cli.main import main

main()
