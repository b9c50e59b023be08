#include "cli/arguments.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/status.h"

/* getopt's code for an option that came by its long name. */
#define LONG_OPTION 256

typedef struct getopt_tables {
    struct option names[OPTION_COUNT + 1];
    char letters[2 * OPTION_COUNT + 3];
} getopt_tables;

static void fill_tables(getopt_tables *tables, option_set known)
{
    *tables = (getopt_tables){.letters = "+:"};
    struct option *name = tables->names;
    char *letter = strchr(tables->letters, '\0');
    for (int id = 0; id < OPTION_COUNT; id++) {
        const option_info *option = &option_table[id];
        if (!(known >> id & 1)) {
            continue;
        }
        *name++ = (struct option){option->name, option->parse != NULL, NULL, LONG_OPTION + id};
        if (option->letter) {
            *letter++ = option->letter;
        }
        if (option->letter && option->parse) {
            *letter++ = ':';
        }
    }
}

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0' && word[1] != '.' && !isdigit((uint8_t)word[1]) &&
           strncasecmp(word, "-inf", 4) != 0;
}

static bool is_global_option(const char *word)
{
    static const char *const words[] = {"-a", "--address", "--deadline", "--json", "-h", "--help"};
    for (size_t i = 0; i < TD_COUNT(words); i++) {
        if (td_str_is((td_str){word, strcspn(word, "=")}, words[i])) {
            return true;
        }
    }
    return false;
}

static td_code unknown_option(const command *chosen, const char *word, td_error *err)
{
    return chosen ? td_fail(err, TD_ERR_USAGE, "%s has no option '%s'", chosen->name, word)
                  : td_fail(err, TD_ERR_USAGE, "there is no option '%s'", word);
}

static td_code take_option(int argc, char **argv, arguments *parsed, td_error *err)
{
    getopt_tables tables;
    fill_tables(&tables, parsed->command ? parsed->command->options | GLOBAL_OPTIONS : UINT64_MAX);
    const char *word = argv[optind];
    int found = getopt_long(argc, argv, tables.letters, tables.names, NULL);
    if (found == ':') {
        return td_fail(err, TD_ERR_USAGE, "the option '%s' needs a value", word);
    }
    for (int id = 0; id < OPTION_COUNT; id++) {
        const option_info *option = &option_table[id];
        if (found == LONG_OPTION + id || found == option->letter) {
            json_object **value = &parsed->options[id];
            json_object_put(*value);
            *value = option->parse ? NULL : checked(json_object_new_boolean(true));
            return option->parse && option->parse(optarg, value, err) != TD_OK
                       ? td_error_prefix(err, "--%s", option->name)
                       : TD_OK;
        }
    }
    return unknown_option(parsed->command, word, err);
}

static td_code take_word(char *word, arguments *parsed, td_error *err)
{
    if (parsed->command) {
        parsed->words[parsed->count++] = word;
        return TD_OK;
    }
    if (strcmp(word, "help") == 0 && !parsed->options[OPT_HELP]) {
        parsed->options[OPT_HELP] = checked(json_object_new_boolean(true));
        return TD_OK;
    }
    return find_command(word, &parsed->command, err);
}

static td_code check_against_command(const arguments *parsed, td_error *err)
{
    const command *chosen = parsed->command;
    if (!chosen) {
        return td_fail(err, TD_ERR_USAGE, "expected a command");
    }
    option_set allowed = GLOBAL_OPTIONS | (chosen->run == run_in_python ? 0 : chosen->options);
    for (int id = 0; id < OPTION_COUNT; id++) {
        if (parsed->options[id] && !(allowed >> id & 1)) {
            return td_fail(err, TD_ERR_USAGE, "'--%s' does not belong before %s",
                           option_table[id].name, chosen->name);
        }
    }
    if (parsed->count < chosen->least) {
        return td_fail(err, TD_ERR_USAGE, "%s needs %s", chosen->name, chosen->usage);
    }
    if (parsed->count > chosen->most) {
        bool pattern = strstr(chosen->usage, "PATTERN") != NULL;
        return td_fail(err, TD_ERR_USAGE, "%s did not expect '%s'%s", chosen->name,
                       parsed->words[chosen->most],
                       pattern ? "; put a pattern in quotes, or the shell expands it" : "");
    }
    return TD_OK;
}

td_code parse_arguments(int argc, char **argv, arguments *parsed, td_error *err)
{
    *parsed = (arguments){.words = checked(calloc((size_t)argc + 1, sizeof(char *)))};
    for (bool options_ended = false; optind < argc;) {
        char *word = argv[optind];
        bool passes_on = parsed->command && parsed->command->run == run_in_python;
        if (!options_ended && strcmp(word, "--") == 0) {
            options_ended = true;
            optind += !passes_on;
        } else if (!options_ended && (passes_on ? is_global_option(word) : is_option(word))) {
            TD_TRY(take_option(argc, argv, parsed, err));
        } else {
            TD_TRY(take_word(word, parsed, err));
            optind++;
        }
    }
    bool only_asks = parsed->options[OPT_HELP] || parsed->options[OPT_VERSION];
    return only_asks ? TD_OK : check_against_command(parsed, err);
}

void arguments_free(arguments *parsed)
{
    for (int id = 0; id < OPTION_COUNT; id++) {
        json_object_put(parsed->options[id]);
    }
    free(parsed->words);
}
