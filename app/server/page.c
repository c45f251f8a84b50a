#include "server/page.h"

#include <string.h>

#include "server/assets.h"

/* Trusted Types without a policy make every way of turning a string into markup throw. */
static const char POLICY[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

static const char *content_type(const char *name) {
    static const struct {
        const char *suffix, *type;
    } types[] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    const char *suffix = strrchr(name, '.');
    for (size_t i = 0; suffix && i < sizeof types / sizeof *types; i++)
        if (strcmp(suffix, types[i].suffix) == 0)
            return types[i].type;
    return "application/octet-stream";
}

static void respond_with(http_exchange *exchange, const char *name) {
    const server_asset *asset = server_assets;
    while (asset->name && strcmp(asset->name, name) != 0)
        asset++;
    if (!asset->name) {
        fault_set(http_fault(exchange), 404, "not_found", "the page has no such file");
        return;
    }
    http_add_header(exchange, "Content-Security-Policy", POLICY);
    http_add_header(exchange, "Referrer-Policy", "no-referrer");
    http_add_header(exchange, "Cache-Control", "no-cache");
    http_respond(exchange, content_type(name), asset->data, asset->size);
}

void page_index(http_exchange *exchange) {
    respond_with(exchange, "index.html");
}

void page_decide(http_exchange *exchange) {
    respond_with(exchange, "decide.html");
}

void page_file(http_exchange *exchange) {
    respond_with(exchange, http_path(exchange) + strlen("/web/"));
}
