from stoker._cli import main

main()
