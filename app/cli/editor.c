#include "cli/editor.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <utf8proc.h>
#include <wchar.h>

#include <histedit.h>

#include "cli/interrupt.h"
#include "cli/output.h"

/* Bracketed paste: when asked, a terminal puts these marks round what is pasted. */
#define PASTE_MARKS_ON "\033[?2004h"
#define PASTE_MARKS_OFF "\033[?2004l"
#define PASTE_START L"\033[200~"
#define PASTE_END L"\033[201~"

enum { HISTORY_LINES = 1000 };

struct cli_editor {
    EditLine *terminal; /* NULL if the input is not typed */
    HistoryW *history;  /* never saved: what is said in a chat stays off the disk */
    const char *prompt;
    size_t line_number;
    bool after_carriage_return; /* an LF that comes next belongs to the last line end */
};

static const char *show_prompt(EditLine *terminal) {
    cli_editor *editor;
    el_get(terminal, EL_CLIENTDATA, &editor);
    return editor->prompt;
}

static unsigned char take_paste(EditLine *terminal, wint_t key) {
    (void)key;
    size_t matched = 0;
    wchar_t line_end = 0; /* the CR or LF just read. The terminal driver may swap the two */
    for (wchar_t next; el_wgetc(terminal, &next) == 1;) {
        if (next == PASTE_END[matched]) {
            if (PASTE_END[++matched] == L'\0')
                return CC_REFRESH;
            continue;
        }
        matched = next == PASTE_END[0];
        bool ends_line = next == L'\r' || next == L'\n';
        bool completes_pair = ends_line && line_end && next != line_end;
        line_end = ends_line && !completes_pair ? next : 0;
        if (!matched && !completes_pair)
            el_winsertstr(terminal, (wchar_t[]){ends_line ? L'\n' : next, L'\0'});
    }
    return CC_ERROR;
}

/* libedit drops every character that the locale lacks, and "C" has only ASCII. */
static void choose_locale(void) {
    const char *name = setlocale(LC_CTYPE, "");
    if ((!name || strcmp(name, "C") == 0) && !setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "en_US.UTF-8");
}

/* The editor draws on standard error, so that standard output holds only replies. */
static bool open_terminal(cli_editor *editor) {
    choose_locale();
    editor->terminal = el_init("saker", stdin, stderr, stderr);
    editor->history = history_winit();
    if (!editor->terminal || !editor->history)
        return false;
    HistEventW event;
    history_w(editor->history, &event, H_SETSIZE, HISTORY_LINES);
    history_w(editor->history, &event, H_SETUNIQUE, 1);
    el_set(editor->terminal, EL_CLIENTDATA, editor);
    el_set(editor->terminal, EL_PROMPT, show_prompt);
    el_set(editor->terminal, EL_SIGNAL, 1);
    el_set(editor->terminal, EL_EDITOR, "emacs");
    el_wset(editor->terminal, EL_HIST, history_w, editor->history);
    el_set(editor->terminal, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(editor->terminal, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(editor->terminal, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    el_source(editor->terminal, NULL);
    el_wset(editor->terminal, EL_ADDFN, L"take-paste", L"Insert pasted text", take_paste);
    el_wset(editor->terminal, EL_BIND, PASTE_START, L"take-paste", NULL);
    return true;
}

saker_status cli_editor_create(cli_editor **editor, saker_error *error) {
    *editor = calloc(1, sizeof **editor);
    bool typed = isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
    if (*editor && (!typed || open_terminal(*editor)))
        return SAKER_OK;
    cli_editor_free(*editor);
    *editor = NULL;
    return cli_fail_memory(error);
}

void cli_editor_free(cli_editor *editor) {
    if (!editor)
        return;
    if (editor->terminal)
        el_end(editor->terminal);
    if (editor->history)
        history_wend(editor->history);
    free(editor);
}

bool cli_editor_is_interactive(const cli_editor *editor) {
    return editor->terminal != NULL;
}

static void set_paste_marks(bool on) {
    if (cli_can_draw())
        fputs(on ? PASTE_MARKS_ON : PASTE_MARKS_OFF, stderr);
    fflush(stderr);
}

static saker_status remember(cli_editor *editor, const wchar_t *typed, size_t length,
                             saker_error *error) {
    wchar_t *entry = calloc(length + 1, sizeof *entry);
    if (!entry)
        return cli_fail_memory(error);
    HistEventW event;
    if (length)
        history_w(editor->history, &event, H_ENTER, wmemcpy(entry, typed, length));
    free(entry);
    return SAKER_OK;
}

static saker_status read_typed(cli_editor *editor, cli_text *line, cli_line_end *end,
                               saker_error *error) {
    int count;
    set_paste_marks(true);
    cli_begin_wait();
    const wchar_t *typed = el_wgets(editor->terminal, &count);
    cli_end_wait();
    set_paste_marks(false);
    if (!typed || cli_interrupted(NULL)) {
        fputc('\n', stderr);
        *end = cli_take_ctrl_c() ? CLI_LINE_DISCARDED : CLI_LINE_END_OF_INPUT;
        return cli_check_interrupt(error);
    }
    size_t length = wcslen(typed);
    length -= length && typed[length - 1] == L'\n';
    for (size_t i = 0; i < length; i++) {
        utf8proc_uint8_t bytes[4];
        size_t size = (size_t)utf8proc_encode_char(typed[i], bytes);
        CLI_TRY(cli_text_append(line, (const char *)bytes, size, "the line", error));
    }
    return remember(editor, typed, length, error);
}

static saker_status read_piped(cli_editor *editor, cli_text *line, cli_line_end *end,
                               saker_error *error) {
    char name[64];
    snprintf(name, sizeof name, "line %zu of standard input", ++editor->line_number);
    int next = getchar();
    if (next == '\n' && editor->after_carriage_return)
        next = getchar();
    for (; next != EOF && next != '\n' && next != '\r'; next = getchar())
        CLI_TRY(cli_text_append(line, &(char){(char)next}, 1, name, error));
    editor->after_carriage_return = next == '\r';
    if (ferror(stdin))
        return cli_fail_errno(error, name);
    if (next == EOF && line->length == 0)
        *end = CLI_LINE_END_OF_INPUT;
    CLI_TRY(cli_check_utf8(line->data, line->length, name, error));
    return cli_clean_text(line, name, error);
}

saker_status cli_editor_read(cli_editor *editor, const char *prompt, cli_text *line,
                             cli_line_end *end, saker_error *error) {
    editor->prompt = prompt;
    *end = CLI_LINE_READ;
    line->length = 0;
    CLI_TRY(cli_text_append(line, "", 0, "the line", error));
    CLI_TRY(cli_check_interrupt(error));
    if (editor->terminal)
        return read_typed(editor, line, end, error);
    cli_begin_wait();
    saker_status status = read_piped(editor, line, end, error);
    cli_end_wait();
    return status;
}
