from rulestream.cli import main

main()
