/* What voidseal-flatten finds in its cell. */
#pragma once

#define VS_FLATTEN_BASE "/base"
#define VS_FLATTEN_LAYER "/layers/%u"     /* from 1 */
#define VS_FLATTEN_PACKAGE "/packages/%u" /* from 1 */
#define VS_FLATTEN_VOLUME "/volume"
#define VS_FLATTEN_SPOOL_FD 3
