def test_a_budget_is_erased_once(cli):
    cli("create acme")
    cli("create acme/zebra cost=5")
    assert cli("erase acme/zebra --request-id 7") == "The erasure of acme/zebra is complete.\n"
    assert "zebra" not in cli("status") + cli("export -")
    cli("create acme/zebra cost=9")
    cli("erase acme/zebra --request-id 7")
    assert "zebra" in cli("status")


def test_mistakes_are_named(cli):
    assert "no budget 'acme'" in cli.error("erase acme --request-id 7")
    assert "--request-id" in cli.error("erase acme")
