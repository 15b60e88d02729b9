/* Limits that the site has set on systemd's slices, where they meet a pool. */
#include <fnmatch.h>
#include <glob.h>

#include "cli/check/check_sharing.h"
#include "launch/cgroup/tree.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"

/* Not /usr/lib, which has the distribution's defaults. */
#define SITE_FOLDERS "/{etc,run}/systemd/system{,.control}"
/* Where systemd writes down the caps that we ask for. */
#define OUR_FOLDER "/run/systemd/system.control/"

/* Patterns for the keys that a pool's slice gets from us, and for all that are limits. */
#define CAPS "Memory?(Swap)Max|CPUQuota|TasksMax|IO*BandwidthMax"
#define POOL_KEYS "@(" CAPS "|*Weight)"
#define LIMIT_KEYS "@(" CAPS "|Memory@(High|Limit)|IO*IOPSMax|Allowed*|*Deny|Device*|Restrict*)"

/* `pool` is the pool's name if the unit is its slice, and otherwise NULL. */
static void judge_line(struct check *check, const char *unit, const char *pool, const char *file,
		       const char *line)
{
	char name[32], value[128] = "";

	if (sscanf(line, " %31[A-Za-z] = %127[^\n]", name, value) < 1)
		return;
	if (pool && fnmatch(POOL_KEYS, name, FNM_EXTMATCH) == 0 && !text_starts(file, OUR_FOLDER))
		finding_fix(
			report_add(&check->report, LEVEL_WARNING,
				   "%s sets %s=%s on the pool %s, so that cap can change at each "
				   "login and `systemctl daemon-reload`",
				   file, name, value, pool),
			"run `systemctl revert %s`, then `sandlock reload`; a pool's caps belong "
			"in the policy",
			unit);
	if (!pool && fnmatch(LIMIT_KEYS, name, FNM_EXTMATCH) == 0 && value[0] &&
	    !text_starts(value, "infinity"))
		finding_fix(report_add(&check->report, LEVEL_WARNING,
				       "pool takes the account out of %s, where %s sets %s=%s",
				       unit, file, name, value),
			    "put the limit in the policy; remove that line unless accounts outside "
			    "the pool need it");
}

static void judge_unit(struct check *check, const char *unit, const char *pool)
{
	AUTO_FREE char *line = NULL;
	char pattern[PATH_MAX];
	glob_t found = { 0 };
	size_t size = 0;

	/* A pool's caps are drop-ins, and so always win over its unit file. */
	text_format(pattern, sizeof(pattern), SITE_FOLDERS "/%s%s", unit,
		    pool ? ".d/*.conf" : "{,.d/*.conf}");
	if (glob(pattern, GLOB_BRACE, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		AUTO_FCLOSE FILE *file = fopen(found.gl_pathv[i], "re");

		while (file && getline(&line, &size, file) >= 0)
			judge_line(check, unit, pool, found.gl_pathv[i], line);
	}
	globfree(&found);
}

void check_slices(struct check *check, const struct spec *spec)
{
	struct cgroup_id id = { .uid = spec->account.uid };

	judge_unit(check, "user.slice", NULL);
	judge_unit(check, "user-.slice", NULL);
	if (check->report.account)
		judge_unit(check, cgroup_slice_name(&id).text, NULL);
	text_format(id.pool, sizeof(id.pool), "%s", spec->pool.name);
	judge_unit(check, cgroup_slice_name(&id).text, id.pool);
}
