#include "text/reply/call_syntax.h"

#include "base/number.h"

/* The first that fits is taken. */
static const sk_call_syntax syntaxes[] = {
    /* Qwen3-Coder, Qwen3.5 */
    {.signs = {"<tool_call>", "<function=", "<parameter="},
     .openings = {{"<tool_call>", "\n<function="}, {"<function=", ""}},
     .after_name = ">\n",
     .before_key = "<parameter=",
     .after_key = ">",
     .value_start = "\n",
     .value_ends = {"\n</parameter>", "</parameter>"},
     .after_value = "\n",
     .writes_python = true,
     .arguments_end = "</function>",
     .closing = "\n</tool_call>"},

    /* MiniCPM5 */
    {.signs = {"<function name=", "<param name="},
     .openings = {{"<function name=", "\""}},
     .after_name = "\">",
     .before_key = "<param name=\"",
     .after_key = "\">",
     .value_start = "",
     .value_ends = {"</param>"},
     .quote_start = "<![CDATA[",
     .quote_end = "]]></param>",
     .after_value = "",
     .writes_python = true,
     .arguments_end = "</function>",
     .closing = ""},

    /* GLM-4.7 and later */
    {.signs = {"<tool_call>", "</arg_key><arg_value>"},
     .openings = {{"<tool_call>", ""}},
     .after_name = "",
     .before_key = "<arg_key>",
     .after_key = "</arg_key><arg_value>",
     .value_start = "",
     .value_ends = {"</arg_value>"},
     .after_value = "",
     .arguments_end = "</tool_call>",
     .closing = ""},

    /* GLM-4.5, GLM-4.6 */
    {.signs = {"<tool_call>", "<arg_key>"},
     .openings = {{"<tool_call>", ""}},
     .after_name = "\n",
     .before_key = "<arg_key>",
     .after_key = "</arg_key>\n<arg_value>",
     .value_start = "",
     .value_ends = {"</arg_value>"},
     .after_value = "\n",
     .arguments_end = "</tool_call>",
     .closing = ""},

    /* Hermes, Qwen2.5, Qwen3, SmolLM3 */
    {.signs = {"<tool_call>", "\"arguments\":"},
     .openings = {{"<tool_call>", "\n{\"name\": \""}},
     .after_name = "\", \"arguments\": ",
     .arguments_end = "",
     .closing = "}\n</tool_call>",
     .bare_end = "\"}</tool_call>"},

    /* Mistral 7B v0.3, Nemo */
    {.signs = {"[TOOL_CALLS]", "\"id\": \""},
     .openings = {{"[TOOL_CALLS]", "[{\"name\": \""}},
     .after_name = "\", \"arguments\": ",
     .arguments_end = "",
     .before_id = ", \"id\": \"",
     .closing = "}",
     .list_next = ", {\"name\": \"",
     .list_end = "]"},

    /* Llama 3.1 to 3.3 */
    {.signs = {"<|start_header_id|>", "\"parameters\": "},
     .openings = {{"{\"name\":", " \""}, {"{\"type\": \"function\"", ", \"name\": \""}},
     .lead_token = "<|python_tag|>",
     .stands_alone = true,
     .after_name = "\", \"parameters\": ",
     .arguments_end = "",
     .closing = "}"},
};

/* A sign may stand in a string of the template, with its quotes escaped. */
static bool has_sign(sk_bytes source, const char *sign) {
    for (size_t start = 0; start < source.size; start++) {
        const char *rest = sign;
        for (size_t i = start; *rest && i < source.size; i++, rest++) {
            i += *rest == '"' && source.data[i] == '\\' && i + 1 < source.size;
            if (source.data[i] != *rest)
                break;
        }
        if (!*rest)
            return true;
    }
    return false;
}

static bool fits(const sk_call_syntax *syntax, sk_bytes source) {
    for (size_t i = 0; i < SK_COUNT(syntax->signs) && syntax->signs[i]; i++)
        if (!has_sign(source, syntax->signs[i]))
            return false;
    return true;
}

const sk_call_syntax *sk_call_syntax_detect(sk_bytes template_source) {
    for (size_t i = 0; i < SK_COUNT(syntaxes); i++)
        if (fits(&syntaxes[i], template_source))
            return &syntaxes[i];
    return NULL;
}
