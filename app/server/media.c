#include "server/media.h"

static const char IMAGE[] = "[An image was left out here: this model reads only text.]";
static const char OTHER[] = "[An attachment was left out here: this model reads only text.]";

static const struct {
    const char *type, *stand_in;
} MEDIA[] = {
    {"image", IMAGE}, {"image_url", IMAGE},  {"input_image", IMAGE}, {"document", OTHER},
    {"file", OTHER},  {"input_file", OTHER}, {"input_audio", OTHER},
};

const char *media_stand_in(http_exchange *exchange, server_field part, bool in_question) {
    server_field type = field_get(part, "type");
    for (size_t i = 0; i < sizeof MEDIA / sizeof *MEDIA; i++) {
        if (!field_equals(type, MEDIA[i].type))
            continue;
        if (in_question)
            field_fail(type, "\"%s\" is not supported: the model reads only text", MEDIA[i].type);
        else
            http_count_omission(exchange);
        return MEDIA[i].stand_in;
    }
    return NULL;
}
