#include "text/reply/json_scanner.h"

#include <string.h>

#include "text/reply/call_syntax.h"

enum {
    VALUE,
    FIRST_ITEM,
    FIRST_KEY,
    KEY,
    COLON,
    AFTER_VALUE,
    STRING,
    ESCAPE,
    HEX,
    WORD,
    MINUS,
    ZERO,
    WHOLE_PART,
    POINT,
    FRACTION,
    EXPONENT_MARK,
    EXPONENT_SIGN,
    EXPONENT,
    BAD,
};

static bool is_one_of(char byte, const char *set) {
    return byte && strchr(set, byte);
}

static char closer(const sk_json_scanner *scanner) {
    return (char)(scanner->closers.size ? scanner->closers.data[scanner->closers.size - 1] : 0);
}

static int close_container(sk_json_scanner *scanner, char byte) {
    if (!byte || byte != closer(scanner))
        return BAD;
    sk_buffer_truncate(&scanner->closers, scanner->closers.size - 1);
    return AFTER_VALUE;
}

/* AFTER_VALUE if the number ended before this byte. */
static int in_number(int state, char byte) {
    bool is_digit = byte >= '0' && byte <= '9';
    switch (state) {
    case MINUS: return byte == '0' ? ZERO : is_digit ? WHOLE_PART : BAD;
    case POINT: return is_digit ? FRACTION : BAD;
    case EXPONENT_MARK: return is_digit ? EXPONENT : is_one_of(byte, "+-") ? EXPONENT_SIGN : BAD;
    case EXPONENT_SIGN: return is_digit ? EXPONENT : BAD;
    default: break;
    }
    if (is_digit)
        return state == ZERO ? BAD : state;
    if (byte == '.')
        return state == ZERO || state == WHOLE_PART ? POINT : BAD;
    return is_one_of(byte, "eE") && state != EXPONENT ? EXPONENT_MARK : AFTER_VALUE;
}

static int start_value(sk_json_scanner *scanner, char byte) {
    switch (byte) {
    case '{': sk_buffer_append_text(&scanner->closers, "}"); return FIRST_KEY;
    case '[': sk_buffer_append_text(&scanner->closers, "]"); return FIRST_ITEM;
    case '"': scanner->in_key = false; return STRING;
    case 't': scanner->rest = "rue"; return WORD;
    case 'f': scanner->rest = "alse"; return WORD;
    case 'n': scanner->rest = "ull"; return WORD;
    case '-': return MINUS;
    default: return in_number(MINUS, byte);
    }
}

static int start_key(sk_json_scanner *scanner, char byte) {
    scanner->in_key = true;
    return byte == '"' ? STRING : BAD;
}

static int between_tokens(sk_json_scanner *scanner, int state, char byte) {
    if (sk_is_blank(byte))
        return state;
    switch (state) {
    case VALUE: return start_value(scanner, byte);
    case FIRST_ITEM:
        return byte == ']' ? close_container(scanner, byte) : start_value(scanner, byte);
    case FIRST_KEY: return byte == '}' ? close_container(scanner, byte) : start_key(scanner, byte);
    case KEY: return start_key(scanner, byte);
    case COLON: return byte == ':' ? VALUE : BAD;
    default:
        if (byte == ',' && closer(scanner))
            return closer(scanner) == '}' ? KEY : VALUE;
        return close_container(scanner, byte);
    }
}

static int in_text(sk_json_scanner *scanner, int state, char byte) {
    switch (state) {
    case STRING:
        if (byte == '"')
            return scanner->in_key ? COLON : AFTER_VALUE;
        return byte == '\\' ? ESCAPE : (unsigned char)byte < ' ' ? BAD : STRING;
    case ESCAPE:
        scanner->digits = 4;
        return byte == 'u' ? HEX : is_one_of(byte, "\"\\/bfnrt") ? STRING : BAD;
    case HEX:
        return !is_one_of(byte, "0123456789abcdefABCDEF") ? BAD : --scanner->digits ? HEX : STRING;
    default: return byte != *scanner->rest++ ? BAD : *scanner->rest ? WORD : AFTER_VALUE;
    }
}

static int next_state(sk_json_scanner *scanner, char byte) {
    int state = scanner->state;
    if (state == BAD)
        return BAD;
    if (state <= AFTER_VALUE)
        return between_tokens(scanner, state, byte);
    if (state <= WORD)
        return in_text(scanner, state, byte);
    state = in_number(state, byte);
    return state == AFTER_VALUE ? between_tokens(scanner, state, byte) : state;
}

bool sk_json_scan(sk_json_scanner *scanner, char byte) {
    scanner->state = next_state(scanner, byte);
    return scanner->state != BAD && !scanner->closers.failed;
}

bool sk_json_is_whole(const sk_json_scanner *scanner) {
    return scanner->state == AFTER_VALUE && !scanner->closers.size;
}

bool sk_json_is_in_string(const sk_json_scanner *scanner) {
    return scanner->state == STRING;
}

void sk_json_restart(sk_json_scanner *scanner) {
    scanner->state = VALUE;
    sk_buffer_truncate(&scanner->closers, 0);
}
