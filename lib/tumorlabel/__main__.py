from tumorlabel.cli import main

main()
