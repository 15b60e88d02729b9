/* The parts of `sandlock check`. Each adds to the report, and none changes the host. */
#pragma once

#include "cli/check/process_list.h"
#include "cli/check/report.h"
#include "launch/limits_conf.h"
#include "lib/base/text.h"
#include "lib/pam/stack.h"
#include "lib/policy/rules.h"
#include "lib/spec/table.h"

struct check {
	/* In. */
	const char *conf;
	const char *candidate, *replaced; /* NULL, or a file and the one that it stands for */
	const char *host;   /* NULL, or another host, for which only the rules are judged */
	unsigned int flags; /* enum policy_flags */

	struct check_report report;
	struct stacks stacks;
	/* The accounts with a max_memory that no pool bounds, and its sum. */
	struct {
		size_t accounts;
		double memory;
	} unpooled;
	struct mail_server *mail;   /* NULL until check_mail() has looked for it */
	struct policy *policy;	    /* NULL if it is wrong */
	int lacking[FEATURE_COUNT]; /* the errno of each feature's probe; 0 if it is there */
	bool userns_withheld;	    /* root has user namespaces, and other accounts have not */
};

#define add_finding(check, level, ...) report_add(&(check)->report, level, __VA_ARGS__)
#define add_ok(check, ...) add_finding(check, LEVEL_OK, __VA_ARGS__)
#define add_note(check, ...) add_finding(check, LEVEL_NOTE, __VA_ARGS__)
#define add_warning(check, ...) add_finding(check, LEVEL_WARNING, __VA_ARGS__)
#define add_problem(check, ...) add_finding(check, LEVEL_PROBLEM, __VA_ARGS__)

/* Adds an item to a list for people, which is an array of char. */
#define add_to_list(list, format, ...)                                                             \
	text_append(list, sizeof(list), "%s" format, (list)[0] ? ", " : "", __VA_ARGS__)

void check_free(struct check *check);
#define AUTO_CHECK __attribute__((cleanup(check_free)))

/* The policy, the accounts that it matches, and whether this kernel can enforce it. */
void check_policy(struct check *check);

/* These are its steps. */
void check_probe_kernel(struct check *check);
void check_accounts(struct check *check);
void check_enforceable(struct check *check, const struct spec *spec);
void check_mail(struct check *check, const struct spec *spec);

/* The paths of spec are as written. Without an account name, it stands for a rule. */
void check_settings(struct check *check, const struct spec *spec);
void check_allow(struct check *check, const struct spec *spec);
void check_budget(struct check *check, const struct spec *spec);
void check_disks(struct check *check, const struct spec *spec);
void check_network(struct check *check, const struct spec *spec);
void check_login_from(struct check *check, const struct spec *spec, enum level if_empty);
void check_root(struct check *check, const struct spec *spec);
void check_fixed_paths(const struct assignment *item, void *check);
void check_setuid_tools(struct check *check, const struct spec *spec);
void check_sharing(struct check *check, const struct spec *spec);
/* After check_sharing() has seen the last account. */
void check_overcommit(struct check *check);

/* site.c: what the host's own services mean for the policy. The second is for each account. */
void check_directory(struct check *check);
void check_site(struct check *check, const struct spec *spec);

/* limits.c. `conf` stays empty if no stack has pam_limits. */
void check_limits_read(struct check *check, struct limits_conf *conf);
void check_limits(struct check *check, const struct limits_conf *conf, const struct spec *spec);

/* order.c: settings that are lost through the order of the rules, or to a final rule. */
struct order {
	struct check *check;
	struct rule_fate *fates; /* one for each rule */
};

MUST_CHECK int order_begin(struct order *order, struct check *check, struct error *err);
/* Notes what becomes of each rule's settings for one account. */
void order_try(struct order *order, const struct account *account);
/* Reports what took effect for none of those accounts, and frees `order`. */
void order_end(struct order *order);

/* disagree.c: of two rules in one step, `later` replaces what `rule` gives the present account. */
void check_disagreement(struct check *check, const struct rule *rule, const struct assignment *item,
			const struct rule *later);

/* Every look at a home or at a path of the policy asks this first. */
bool check_may_look(const char *path);
/* Whether a path of that setting, once expanded for the account, is `path` or lies above it. */
bool check_setting_holds(const struct spec *spec, enum setting_id id, const char *path);

/* check --login. It fails only if no session could be tried. `service` may be NULL. */
MUST_CHECK int check_login(struct check *check, const char *user, const char *service,
			   struct error *err);

/* The rest of the host. These work without a policy too. */
void check_kernel(struct check *check);
void check_install(struct check *check);
void check_pam(struct check *check);
void check_ssh(struct check *check);
void check_processes(struct check *check);

/* hub.c. The second is given each process that a confined account has outside its sandbox. */
void check_hub(struct check *check, const struct process_list *list);
void check_hub_server(struct check *check, const struct process *process, const char *user);

/* Warns if the service has a stack without the module. `what` it is used for. */
void check_pam_service(struct check *check, const char *service, const char *what);

/* Until some stack reads this policy, there is no sandbox to get out of. */
static inline bool check_is_enabled(const struct check *check)
{
	return stacks_use_of(&check->stacks, check->conf).enabled;
}

/* For a fault of the host's. A candidate is not to blame for it: the host may be changed next. */
static inline enum level check_host_level(const struct check *check)
{
	return check->candidate ? LEVEL_WARNING : LEVEL_PROBLEM;
}

/* Where a value comes from: FILE:LINE, or "default". */
static inline const char *check_source(const struct spec *spec, enum setting_id id)
{
	return spec_value(spec, id)->source ? spec_value(spec, id)->source : "default";
}

/* The lowest limit of which `check` does not say that it is too low. */
int64_t check_least_unwarned(enum setting_id id);
