#include "host/image/download.h"

#include "guest/wire/io.h"
#include "host/base/tool.h"
#include "host/image/blank.h"

/* The URL goes in on stdin, as it may hold a password. The environment has the user's proxy. */
bool vs_download(const char *url, int output, GError **error)
{
    g_auto(GStrv) environment = g_get_environ();
    g_autofree char *escaped = g_strescape(url, NULL);
    g_autofree char *settings = g_strdup_printf("url = \"%s\"\n", escaped);
    vs_autofd int input = vs_text_as_file(settings);
    const char *argv[] = {"curl",      "--disable",    "--config",     "-",
                          "--fail",    "--silent",     "--show-error", "--location",
                          "--globoff", "--proto",      "=http,https",  "--speed-limit",
                          "1",         "--speed-time", "120",          NULL};

    return vs_tool_run(&(VsTool){.argv = argv,
                                 .package = "curl",
                                 .envp = (const char **)environment,
                                 .input = input,
                                 .output = output},
                       error);
}
