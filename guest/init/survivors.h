/* Tells of the processes that a run's end is about to kill, since their work goes unseen. */
#pragma once

void vs_survivors_report(void);
