from tf_runbook.cli.main import main

main()
