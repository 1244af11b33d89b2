#include "host/base/tool_json.h"

#include <sys/mman.h>

#include "guest/wire/io.h"

json_t *vs_tool_json(VsTool tool, GError **error)
{
    vs_autofd int output = tool.output = memfd_create("answer", MFD_CLOEXEC);

    if (output < 0)
        return vs_fail_errno(error, "cannot create a file in memory"), NULL;
    if (!vs_tool_run(&tool, error))
        return NULL;

    json_t *answer = lseek(output, 0, SEEK_SET) == 0 ? json_loadfd(output, 0, NULL) : NULL;
    if (!answer)
        vs_fail(error, "%s did not answer in JSON", tool.argv[0]);
    return answer;
}
