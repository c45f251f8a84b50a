/* The formats that are enforced. Each pattern takes the usual spellings, and nothing that the
 * format's standard forbids. */
#include "decode/grammar/regex/regex.h"

#include <string.h>

#include "base/number.h"

#define YEAR "([1-9]\\d{3}|0[1-9]\\d\\d|00[1-9]\\d|000[1-9])"
#define FOURFOLD "(0[48]|[2468][048]|[13579][26])"
#define LEAP_DAY "(\\d\\d" FOURFOLD "|" FOURFOLD "00)-02-29"
#define OTHER_DAY                                                                                  \
    "((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
#define DATE "(" YEAR "-" OTHER_DAY "|" LEAP_DAY ")"
#define CLOCK "([01]\\d|2[0-3]):[0-5]\\d"
#define TIME CLOCK ":[0-5]\\d(\\.\\d{1,9})?(Z|[+-]" CLOCK ")"

#define COUNT "\\d{1,9}"
#define HOURS "T(" COUNT "H(" COUNT "M(" COUNT "S)?)?|" COUNT "M(" COUNT "S)?|" COUNT "S)"
#define DAYS "(" COUNT "Y(" COUNT "M(" COUNT "D)?)?|" COUNT "M(" COUNT "D)?|" COUNT "D)"

#define HEX "[0-9a-fA-F]"
#define OCTET "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define GROUP HEX "{1,4}"
#define GROUPS(more) "(" GROUP "(:" GROUP "){0," #more "})?"
#define GROUPS_BEFORE(count) "(" GROUP ":){" #count "}"
/* clang-format off */
#define IPV6 "(" GROUPS_BEFORE(7) GROUP        \
             "|::" GROUPS(6)                   \
             "|" GROUPS_BEFORE(1) ":" GROUPS(5) \
             "|" GROUPS_BEFORE(2) ":" GROUPS(4) \
             "|" GROUPS_BEFORE(3) ":" GROUPS(3) \
             "|" GROUPS_BEFORE(4) ":" GROUPS(2) \
             "|" GROUPS_BEFORE(5) ":" GROUPS(1) \
             "|" GROUPS_BEFORE(6) ":" GROUPS(0) \
             "|" GROUPS_BEFORE(7) ":)"
/* clang-format on */

/* Few enough labels, and short enough, that a host name stays within its 253 characters. */
#define LABEL "[A-Za-z0-9](-?[A-Za-z0-9]){0,19}"
#define LONG_LABEL "[A-Za-z0-9]+(-+[A-Za-z0-9]+)*"
#define MAILBOX "[A-Za-z0-9_+'-]+(\\.[A-Za-z0-9_+'-]+)*"
#define USER "([A-Za-z0-9._~+:-]|%" HEX HEX ")+"
#define HOST "([\\w-]+(\\.[\\w-]+)*|\\[" IPV6 "\\])"
#define PORT "([1-5]?\\d{1,4}|6[0-4]\\d{3}|65[0-4]\\d\\d|655[0-2]\\d|6553[0-5])"
#define URI_PART(more) "([A-Za-z0-9._~!$&'()*+,;=:@" more "-]|%" HEX HEX ")"

static const struct {
    const char *name, *pattern;
} formats[] = {
    {"date", "^" DATE "$"},
    {"time", "^" TIME "$"},
    {"date-time", "^" DATE "T" TIME "$"},
    {"duration", "^P(" DAYS "(" HOURS ")?|" HOURS "|" COUNT "W)$"},
    {"uuid", "^" HEX "{8}(-" HEX "{4}){3}-" HEX "{12}$"},
    {"email", "^" MAILBOX "@(" LONG_LABEL "\\.)+[A-Za-z]{2,}$"},
    {"hostname", "^" LABEL "(\\." LABEL "){0,5}$"},
    {"ipv4", "^" OCTET "(\\." OCTET "){3}$"},
    {"ipv6", "^" IPV6 "$"},
    /* clang-format off */
    {"uri", "^[a-z][a-z0-9+.-]*:"
            "(//(" USER "@)?" HOST "(:" PORT ")?(/" URI_PART("/") "*)?"
            "|///" URI_PART("/") "*"
            "|" URI_PART("") URI_PART("/") "*)"
            "(\\?" URI_PART("/?") "*)?(#" URI_PART("/?") "*)?$"},
    /* clang-format on */
};

const char *sk_format_pattern(const char *format) {
    for (size_t i = 0; i < SK_COUNT(formats); i++)
        if (strcmp(format, formats[i].name) == 0)
            return formats[i].pattern;
    return NULL;
}
