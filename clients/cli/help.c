#include "cli/help.h"

#include "cli/display/terminal.h"

#define COMMAND_COLUMN 33
#define OPTION_COLUMN 26

static void print_heading(const char *text)
{
    putchar('\n');
    print_in(stdout, INK_BOLD, "%s:", text);
    putchar('\n');
}

static void print_options(option_set shown)
{
    print_heading("Options");
    for (int id = 0; id < OPTION_COUNT; id++) {
        const option_info *option = &option_table[id];
        if (shown >> id & 1) {
            int used = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
            used += printf("--%s %s", option->name, option->parse ? option->placeholder : "");
            printf("%*s%s\n", OPTION_COLUMN - used, "", option->help);
        }
    }
}

static void print_overview(void)
{
    puts("Usage: tensorctl [-a ADDRESS] [--json] COMMAND [ARGUMENT...]\n\n"
         "Read, write and watch the tensor buffers of a tensord daemon.");
    for (const command *each = command_table; each < command_table + command_count; each++) {
        if (each->group) {
            print_heading(each->group);
        }
        int used = printf("  %s %s", each->name, each->usage);
        printf("%*s%s\n", COMMAND_COLUMN - used, "", each->summary);
    }
    print_options(GLOBAL_OPTIONS);
    puts("\n'tensorctl COMMAND --help' gives a command's own options, and examples.\n"
         "Exit status: 0 done, 1 refused, 2 wrong usage, 3 no daemon.");
}

void print_help(const command *topic)
{
    if (!topic) {
        print_overview();
        return;
    }
    printf("Usage: tensorctl %s %s%s[OPTION...]\n\n%s.\n", topic->name, topic->usage,
           topic->usage[0] ? " " : "", topic->summary);
    if (topic->details) {
        puts(topic->details);
    }
    print_options(topic->options | (GLOBAL_OPTIONS & ~OPT(VERSION)));
    print_heading("Examples");
    for (const char *line = topic->examples; *line; line += strspn(line, "\n")) {
        int length = (int)strcspn(line, "\n");
        printf("  tensorctl %.*s\n", length, line);
        line += length;
    }
}
