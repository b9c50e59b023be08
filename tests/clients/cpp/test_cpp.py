from support.programs import run_program


def test_the_cpp_client(daemon):
    run_program("client_cpp", daemon.address)


def test_example_over_tls(tls_daemon, tls_address):
    assert run_program("example_fit_line", tls_address).startswith("y = 3.00x + 1.00")


def test_example(daemon):
    printed = run_program("example_fit_line", daemon.address)
    assert printed == "y = 3.00x + 1.00; loss fell from 12.25 to 0.00\n"
