from budgetstore.cli import main

main(prog_name="budgetstore")
