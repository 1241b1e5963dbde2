/* Picks the command, or prints help. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "alter.h"

static void print_overview(FILE *out) {
    fputs("parka reads and writes Apache Hudi tables, with no JVM.\n\n"
          "Usage: parka COMMAND TABLE [ARGUMENTS]\n\nCommands:\n",
          out);
    for (const command *each = commands; each->name; each++) fprintf(out, "  %-17s%s\n", each->name, each->summary);
    for (const helper *each = helpers; each->syntax.name; each++)
        fprintf(out, "  %-17s%s\n", each->syntax.name, each->syntax.summary);
    fprintf(out, "  %-17s%s\n", "completion", COMPLETION_SUMMARY);
    fputs("\nExample:\n"
          "  parka upsert trips rides.csv --key id --ordering ts --partition-by city\n"
          "  parka read trips --where \"fare > 20\"\n\n"
          "'parka COMMAND --help' lists a command's flags, and 'parka --version' prints the version.\n",
          out);
}

static void print_flag(const flag *shown) {
    char letter[8] = "", left[48];
    if (shown->letter) snprintf(letter, sizeof letter, "-%c, ", shown->letter);
    snprintf(left, sizeof left, "%s--%s %s", letter, shown->name, shown->value ? shown->value : "");
    printf("  %-28s%s\n", left, shown->help);
}

static int print_help(const command *chosen) {
    printf("%s.\n\nUsage: parka %s %s%s%s %s%s[FLAGS]\n\n%s\n", chosen->summary, chosen->name,
           chosen->verbs ? chosen->verbs : "", chosen->verbs ? " " : "", chosen->subject ? chosen->subject : "TABLE",
           chosen->operands ? chosen->operands : "", chosen->operands ? " " : "", chosen->details);
    if (chosen->run == run_alter) alter_print_actions();
    puts("Flags:");
    for (flag_id id = 0; id < NUM_FLAGS; id++)
        if (command_takes(chosen, id)) print_flag(&flags[id]);
    puts("\nExample:");
    for (const char *line = chosen->examples; *line; line += strcspn(line, "\n") + 1)
        printf("  %.*s\n", (int)strcspn(line, "\n"), line);
    return EXIT_SUCCESS;
}

/* Says so if there is none. */
static const command *find_command(const char *name) {
    text_nearest best = {.typed = name};
    for (const command *each = commands; each->name; each++) {
        if (!strcmp(each->name, name)) return each;
        nearest_offer(&best, each->name, each->synonyms);
    }
    for (const helper *each = helpers; each->syntax.name; each++)
        nearest_offer(&best, each->syntax.name, each->syntax.synonyms);
    nearest_offer(&best, "completion", NULL);
    if (name[0] == '-') wrong_call(NULL, "the command comes first, before flags such as %s", name);
    else if (best.name) wrong_call(NULL, "unknown command '%s'; did you mean '%s'?", name, best.name);
    else wrong_call(NULL, "unknown command '%s'", name);
    return NULL;
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_WRONG_CALL;
    }
    if (!strcmp(argv[1], "__complete")) return run_complete(argc - 2, argv + 2);
    if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "version")) {
        printf("parka %s\n", parka_version());
        return EXIT_SUCCESS;
    }
    bool wants_help = !strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h");
    if (wants_help && argc == 2) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    char *name = argv[wants_help ? 2 : 1];
    if (!strcmp(name, "completion"))
        return wants_help ? run_completion(1, (char *[]){"--help"}) : run_completion(argc - 2, argv + 2);
    for (const helper *each = helpers; each->syntax.name; each++) {
        if (strcmp(each->syntax.name, name) != 0) continue;
        return wants_help ? helper_run(2, (char *[]){name, "--help"}) : helper_run(argc - 1, argv + 1);
    }
    const command *chosen = find_command(name);
    if (!chosen) return EXIT_WRONG_CALL;
    if (wants_help) return print_help(chosen);

    invocation call;
    int status = invocation_parse(chosen, argc - 2, argv + 2, &call);
    if (!status) status = call.values[FLAG_HELP] ? print_help(chosen) : chosen->run(&call);
    invocation_clear(&call);
    return status;
}

int main(int argc, char **argv) {
    int status = dispatch(argc, argv);
    if (!fflush(stdout) && !ferror(stdout)) return status;
    fprintf(stderr, "parka: cannot write standard output: %s\n", strerror(errno));
    return EXIT_FAILURE;
}
