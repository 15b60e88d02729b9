/* What a sandbox lacks of its policy. One that lacks anything is degraded. */
#pragma once

#include "lib/base/util.h"

#define LACKS_MAX 20

/* The numbers are part of the protocol: append only. */
enum lack_origin {
	LACK_HOST,    /* no sandbox on this host can have it */
	LACK_FAILURE, /* something failed that may work the next time */
	LACK_CHANGE,  /* the policy has changed, and only a new sandbox can have it */
	LACK_DRIFT,   /* the cgroup holds another value, which `reload` can set */
};

struct lacks {
	uint32_t count;
	struct lack {
		char setting[24]; /* its name; or "ipc_namespace", which no setting asks for */
		char cause[168];
		uint32_t origin;
	} items[LACKS_MAX];
};

const struct lack *lacks_find(const struct lacks *lacks, const char *setting);

/* A setting keeps its first cause. */
void lacks_add(struct lacks *lacks, const char *setting, enum lack_origin origin,
	       const char *cause);
void lacks_merge(struct lacks *into, const struct lacks *from);
