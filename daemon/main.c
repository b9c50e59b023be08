#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/log.h"
#include "daemon/server.h"
#include "journal/repair.h"

#define EXIT_USAGE 2

static td_code serve(const td_config *config, td_error *err)
{
    static td_server server;
    td_code code = td_server_open(&server, config, err);
    if (code == TD_OK) {
        code = td_server_listen(&server, err);
    }
    if (code == TD_OK) {
        code = td_server_run(&server, err);
    }
    td_error closing;
    td_code closed = td_server_close(&server, code == TD_OK ? err : &closing);
    return code == TD_OK ? closed : code;
}

int main(int argc, char **argv)
{
    static td_config config;
    td_error err;
    if (td_config_read(argc, argv, &config, &err) != TD_OK) {
        fprintf(stderr, "tensord: %s\nTry tensord --help.\n", err.message);
        return EXIT_USAGE;
    }
    if (config.help) {
        td_config_print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (config.version) {
        puts("tensord " TD_VERSION);
        return EXIT_SUCCESS;
    }

    umask(0077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then an error like a full disk */
    td_code code = config.check    ? td_check_path(config.data_dir, &config.limits, td_log, &err)
                   : config.repair ? td_repair_path(config.data_dir, &config.limits, td_log, &err)
                                   : serve(&config, &err);
    if (code != TD_OK) {
        td_log("%s", err.message);
    }
    return code == TD_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
