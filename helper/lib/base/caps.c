/*
 * Capabilities. The module needs these in a forked child of its host, where libcap would allocate,
 * and would be one more library in sshd.
 */
#include "lib/base/caps.h"

#include <sys/syscall.h>

int caps_get(struct caps *caps)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct words[2] = { 0 };

	if (syscall(SYS_capget, &header, words) < 0)
		return -1;
	caps->effective = (uint64_t)words[1].effective << 32 | words[0].effective;
	caps->permitted = (uint64_t)words[1].permitted << 32 | words[0].permitted;
	caps->inheritable = (uint64_t)words[1].inheritable << 32 | words[0].inheritable;
	return 0;
}

int caps_set(const struct caps *caps)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct words[2];

	for (int i = 0; i < 2; i++) {
		words[i].effective = (uint32_t)(caps->effective >> 32 * i);
		words[i].permitted = (uint32_t)(caps->permitted >> 32 * i);
		words[i].inheritable = (uint32_t)(caps->inheritable >> 32 * i);
	}
	return (int)syscall(SYS_capset, &header, words);
}

bool caps_have(int cap)
{
	struct caps caps;

	return caps_get(&caps) == 0 && (caps.effective & CAP_BIT(cap));
}

int caps_switch(int cap, bool on)
{
	struct caps caps;

	if (caps_get(&caps) < 0)
		return -1;
	caps.effective =
		(caps.effective & ~CAP_BIT(cap)) | (on ? caps.permitted & CAP_BIT(cap) : 0);
	return caps_set(&caps);
}
