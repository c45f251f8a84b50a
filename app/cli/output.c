#include "cli/output.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

#include "common/clock.h"

enum { REPLACEMENT_CHARACTER = 0xFFFD, CONTROL_PICTURES = 0x2400, BAR_WIDTH = 20 };

typedef enum controls { CONTROLS_KEEP, CONTROLS_KEEP_LAYOUT, CONTROLS_SHOW } controls;

static int output_errno; /* of the first write to standard output that failed */

static struct {
    char stage[64];
    double started, first_fraction, shown_at, shown_fraction;
    bool on_screen; /* the cursor is at the end of a bar */
} progress;

static int32_t symbol_for(int32_t point, controls policy) {
    if (policy == CONTROLS_KEEP ||
        (policy == CONTROLS_KEEP_LAYOUT && (point == '\n' || point == '\t')))
        return point;
    if (point < 0x20)
        return CONTROL_PICTURES + point;
    return point >= 0x7F && point < 0xA0 ? REPLACEMENT_CHARACTER : point;
}

static void write_text(FILE *stream, const char *text, size_t length, controls policy) {
    for (size_t at = 0; at < length;) {
        utf8proc_int32_t point;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text + at,
                                                 (utf8proc_ssize_t)(length - at), &point);
        at += size > 0 ? (size_t)size : 1;
        if (point == '\r' && policy == CONTROLS_KEEP_LAYOUT)
            continue;
        utf8proc_uint8_t bytes[4];
        point = size > 0 ? symbol_for(point, policy) : REPLACEMENT_CHARACTER;
        fwrite(bytes, 1, (size_t)utf8proc_encode_char(point, bytes), stream);
    }
}

/* A write that Ctrl-C cut short is no fault of the stream. */
static void record_output_failure(void) {
    if (ferror(stdout) && errno != EINTR && !output_errno)
        output_errno = errno ? errno : EIO;
    clearerr(stdout);
}

void cli_write(const char *text, size_t length) {
    record_output_failure();
    write_text(stdout, text, length, isatty(STDOUT_FILENO) ? CONTROLS_KEEP_LAYOUT : CONTROLS_KEEP);
    record_output_failure();
}

saker_status cli_flush(saker_error *error) {
    fflush(stdout);
    record_output_failure();
    if (output_errno)
        return cli_fail(error, SAKER_ERROR_IO, "standard output: %s", strerror(output_errno));
    return SAKER_OK;
}

void cli_note(const char *format, ...) {
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    flockfile(stderr); /* a server's threads load models while others log */
    if (progress.on_screen)
        fputs("\r\033[K", stderr);
    progress.on_screen = false;
    write_text(stderr, line, strlen(line), CONTROLS_SHOW);
    fputc('\n', stderr);
    funlockfile(stderr);
}

bool cli_can_draw(void) {
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static void draw_bar(double fraction, double elapsed, const char *detail) {
    char bar[BAR_WIDTH + 1] = "", remaining[32] = "", line[256];
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < (int)(fraction * BAR_WIDTH) ? '#' : '.';
    double gained = fraction - progress.first_fraction;
    if (gained > (elapsed > 20 ? 1e-5 : 0.01) && elapsed > 2 && fraction < 1) {
        long seconds = (long)(elapsed * (1 - fraction) / gained);
        if (seconds < 3600)
            snprintf(remaining, sizeof remaining, "%ld:%02ld left  ", seconds / 60, seconds % 60);
        else
            snprintf(remaining, sizeof remaining, "%.1f h left  ", (double)seconds / 3600);
    }
    if (fraction < 0)
        snprintf(line, sizeof line, "%s: %s", progress.stage, detail);
    else
        snprintf(line, sizeof line, "%s [%s] %3d%%  %s%s", progress.stage, bar,
                 (int)(fraction * 100), remaining, detail);

    /* A bar that wraps could not be drawn over. */
    struct winsize screen;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &screen) != 0 || screen.ws_col == 0)
        screen.ws_col = 80;
    fputc('\r', stderr);
    write_text(stderr, line, strnlen(line, screen.ws_col - 1u), CONTROLS_SHOW);
    progress.on_screen = fraction < 1;
    fputs(progress.on_screen ? "\033[K" : "\033[K\n", stderr);
    fflush(stderr);
}

void cli_progress(const char *stage, double fraction, const char *detail) {
    double now = clock_seconds();
    bool drawn = cli_can_draw();
    if (strncmp(stage, progress.stage, sizeof progress.stage - 1) != 0 ||
        fraction < progress.shown_fraction) {
        snprintf(progress.stage, sizeof progress.stage, "%s", stage);
        progress.started = now;
        progress.first_fraction = fraction;
    } else {
        double waited = now - progress.shown_at, gained = fraction - progress.shown_fraction;
        bool due = drawn ? waited >= 0.1 : waited >= 60 || (waited >= 2 && gained >= 0.1);
        if (progress.shown_fraction >= 1 || (fraction < 1 && !due))
            return;
    }
    progress.shown_at = now;
    progress.shown_fraction = fraction;
    if (drawn)
        draw_bar(fraction, now - progress.started, detail);
    else if (fraction < 0)
        cli_note("%s: %s", stage, detail);
    else
        cli_note("%s: %d%%%s%s", stage, (int)(fraction * 100), *detail ? ", " : "", detail);
}

cli_size cli_format_size(uint64_t bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 999.5; unit++)
        amount /= 1000;
    cli_size size;
    snprintf(size.text, sizeof size.text, "%.3g %s", amount, units[unit]);
    return size;
}
