/* Freeing a process of ours from the limits that are meant for the user. */
#pragma once

/* Frees the helper or a supervisor of the limits meant for the user, as far as the host allows. */
void own_limits_lift(void);
