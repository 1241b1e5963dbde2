/* Shell completion. Each shell's script only passes the words so far to `parka __complete`, which answers from the
 * tables of commands and flags, so a script that was installed once never falls behind. */
#include <stdlib.h>
#include <string.h>

#include "alter.h"

#define SHELLS "bash|zsh|fish"

/* The status of __complete, beside success, which means that it printed every candidate. */
enum { EXIT_OFFER_FILES = 3 };

static const char *const scripts[] = {
    "# Completes parka in bash.\n"
    "_parka() {\n"
    "    local words=(\"${COMP_WORDS[@]:1:COMP_CWORD}\") found\n"
    "    [[ ${words[-1]} == = ]] && words+=('')\n"
    "    found=$(\"${COMP_WORDS[0]/#\\~/$HOME}\" __complete \"${words[@]}\" 2>/dev/null) || compopt -o default\n"
    "    COMPREPLY=()\n"
    "    [[ -z $found ]] || mapfile -t COMPREPLY <<<\"$found\"\n"
    "    COMPREPLY=(\"${COMPREPLY[@]%%$'\\t'*}\")\n"
    "}\n"
    "complete -F _parka parka\n",

    "#compdef parka\n"
    "_parka() {\n"
    "    local found\n"
    "    local -a given=(\"${(@)words[2,CURRENT]}\") offers\n"
    "    compset -P 1 '--*=' && given[-1]=(\"${IPREFIX%=}\" \"$PREFIX\")\n"
    "    found=$(${~words[1]} __complete \"${given[@]}\" 2>/dev/null) || { _files; return }\n"
    "    offers=(${${(f)found}/$'\\t'/:})\n"
    "    _describe parka offers\n"
    "}\n"
    "if [[ $funcstack[1] == _parka ]]; then _parka \"$@\"; else compdef _parka parka; fi\n",

    "# Completes parka in fish.\n"
    "function __parka_complete\n"
    "    set -l words (commandline -opc)\n"
    "    set -l last (commandline -ct)\n"
    "    set -l flag (string match -r -- '^--[^=]*=' \"$last\")\n"
    "    if set -q flag[1]\n"
    "        set -a words (string trim -r -c = -- $flag)\n"
    "        set last (string replace -- $flag '' $last)\n"
    "    end\n"
    "    set -l found ($words[1] __complete $words[2..] \"$last\" 2>/dev/null)\n"
    "    or set found (__fish_complete_path \"$last\")\n"
    "    string join \\n -- \"$flag\"$found\n"
    "end\n"
    "complete -c parka -f -a '(__parka_complete)'\n",
};

int run_completion(int argc, char **argv) {
    int shell = argc == 1 ? find_choice(SHELLS, argv[0]) : 0;
    bool wants_help = argc == 1 && (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h"));
    if (shell) fputs(scripts[shell - 1], stdout);
    else if (wants_help)
        puts(COMPLETION_SUMMARY ".\n\nUsage: parka completion " SHELLS
                                "\n\nExample:\n  source <(parka completion bash)");
    else return wrong_call(NULL, "completion takes one of " SHELLS);
    return EXIT_SUCCESS;
}

static void offer(const char *typed, const char *word, const char *meaning) {
    if (strncmp(word, typed, strlen(typed)) != 0) return;
    printf("%s%s%s\n", word, meaning ? "\t" : "", meaning ? meaning : "");
}

static int offer_choices(const char *typed, const char *choices) {
    char word[32];
    while (choices && *choices) {
        int length = (int)strcspn(choices, "|");
        snprintf(word, sizeof word, "%.*s", length, choices);
        offer(typed, word, NULL);
        choices += length + (choices[length] != 0);
    }
    return EXIT_SUCCESS;
}

static int offer_commands(const char *typed) {
    if (*typed == '-') return offer_choices(typed, "--help|--version");
    for (const command *each = commands; each->name; each++) offer(typed, each->name, each->summary);
    for (const helper *each = helpers; each->syntax.name; each++) offer(typed, each->syntax.name, each->syntax.summary);
    offer(typed, "completion", COMPLETION_SUMMARY);
    return EXIT_SUCCESS;
}

static int offer_flags(const char *typed, const command *chosen, const char *own_flags) {
    char word[32];
    for (flag_id id = 0; id < NUM_FLAGS; id++) {
        snprintf(word, sizeof word, "--%s", flags[id].name);
        if (command_takes(chosen, id)) offer(typed, word, flags[id].help);
    }
    return offer_choices(typed, own_flags);
}

static int offer_actions(const char *typed) {
    const alter_action *each;
    for (size_t i = 0; (each = alter_action_at(i)); i++) offer(typed, each->name, each->summary);
    return EXIT_SUCCESS;
}

static int offer_values(const char *typed, const flag *given) {
    if (find_choice("FILE|DIR|TABLE", given->value)) return EXIT_OFFER_FILES;
    return offer_choices(typed, given->choices ? given->choices : given->examples);
}

/* The flag that `word` names, if its value is the next word. */
static const flag *awaits_value(const command *chosen, char *word) {
    char *attached = NULL;
    flag_id id = word[0] == '-' && word[1] ? find_flag(chosen, word, &attached) : NUM_FLAGS;
    return id < NUM_FLAGS && flags[id].value && !attached ? &flags[id] : NULL;
}

static int offer_arguments(const command *chosen, const char *own_flags, char **words, char **last) {
    const flag *open = NULL;
    size_t num_operands = 0;
    for (; words < last; words++) {
        if (!strcmp(*words, "--")) return EXIT_OFFER_FILES;
        if (!strcmp(*words, "=")) continue; /* bash cuts --flag=value in three. */
        num_operands += !open && **words != '-';
        open = open ? NULL : awaits_value(chosen, *words);
    }
    if (open) return offer_values(*last, open);
    if (**last == '-') return offer_flags(*last, chosen, own_flags);
    if (chosen->run == run_alter && num_operands == 1) return offer_actions(*last);
    return chosen->verbs && !num_operands ? offer_choices(*last, chosen->verbs) : EXIT_OFFER_FILES;
}

int run_complete(int argc, char **argv) {
    if (argc < 2) return offer_commands(argc ? argv[0] : "");
    char **last = argv + argc - 1;
    if (!strcmp(argv[0], "help")) return argc == 2 ? offer_commands(*last) : EXIT_SUCCESS;
    if (!strcmp(argv[0], "completion")) return offer_choices(*last, argc == 2 ? SHELLS : NULL);
    for (const command *each = commands; each->name; each++)
        if (!strcmp(each->name, argv[0])) return offer_arguments(each, NULL, argv + 1, last);
    for (const helper *each = helpers; each->syntax.name; each++)
        if (!strcmp(each->syntax.name, argv[0])) return offer_arguments(&each->syntax, each->own_flags, argv + 1, last);
    return EXIT_SUCCESS;
}
