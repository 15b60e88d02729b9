/* The sandbox that `why` runs in: what the policy says of it, and what its supervisor does. */
#include "cli/trace/why.h"
#include "lib/base/log.h"
#include "lib/base/timeout.h"
#include "lib/wire/client.h"

#define ANSWER_TIME (2 * SECOND)

const struct report *surroundings_ask(const struct surroundings *around)
{
	static struct report report;
	int64_t deadline = clock_now() + timeout_under_load(ANSWER_TIME);
	AUTO_CLOSE int socket = -1;
	struct error err;

	if (!around->address.dir[0] ||
	    (socket = client_connect(&around->address, deadline, &err)) < 0 ||
	    client_call(socket, WIRE_STATUS, &(struct status_request){ .with_processes = true },
			&report, deadline, &err) < 0)
		return NULL;
	return &report;
}

/* The supervisor compares each login with the policy of the latest one, or of a reload. */
static bool is_older(const struct report *report, const struct spec *spec, uint32_t login)
{
	struct wall_digests digests;
	struct terms terms;
	bool stale = false;

	for (size_t i = 0; i < report->listed_count; i++)
		stale |= report->listed[i].login == login && report->listed[i].stale;
	terms_from_spec(&terms, spec);
	if (terms.walls == report->terms.walls)
		return stale;
	terms_wall_digests(&digests, spec);
	return !stale || memcmp(&digests, &report->digests, sizeof(digests)) != 0;
}

static void learn_walls(struct surroundings *around, struct spec *spec, uint32_t login)
{
	static struct net_rules net;
	const struct report *report = surroundings_ask(around);
	struct error err;

	if (report) {
		around->older = is_older(report, spec, login);
		around->lacks = report->lacks;
	}
	around->tmp_size = report && report->tmp.cap ? report->tmp.cap : SETTING_OFF;
	around->disk_size = report && report->disk.cap ? report->disk.cap : SETTING_OFF;
	if (!spec_number(spec, SET_ENFORCE)) {
		around->confined = around->older || around->in_run;
		return;
	}
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		if (id != SET_ALLOW && id != SET_GPU_DEVICES && spec_best_effort(spec, id) &&
		    lacks_find(&around->lacks, setting_name(id)))
			value_reset(id, &spec->settings.values[id]);
	around->spec = spec;
	around->survey = survey_open(spec, &err);
	if (net_rules_load(&net, spec, &err) == 0)
		around->net = &net;
	else
		log_stderr("warning: network rules will not be named: %s", err.text);
}

void surroundings_find(struct surroundings *around, const char *conf)
{
	static struct spec spec;
	AUTO_PROBLEMS struct problems problems = { 0 };
	enum verdict verdict = VERDICT_ERROR;
	struct error err;
	struct tag tag;

	*around = (struct surroundings){ .confined = tag_get(0, &tag), .began = clock_unix() };
	if (!around->confined)
		return;
	around->in_run = tag_is_nested(0);
	around->policy = policy_load(conf, 0, &problems);
	spec_init(&spec, SPEC_LOGIN);
	/* In a user namespace the uid is another, and says nothing of the sandbox. */
	if (account_by_uid(&spec.account, getuid(), &err) < 0 || getuid() == 0 ||
	    address_make(&around->address, policy_runtime_dir(around->policy), getuid(), NULL,
			 &err) < 0)
		return;
	if (address_login_sandbox(&around->address) != tag.sandbox) {
		around->in_run = true;
		around->address.dir[0] = '\0';
		return;
	}
	if (around->policy)
		verdict = policy_resolve(around->policy, &spec, &err);
	if (verdict == VERDICT_CONFINED)
		learn_walls(around, &spec, tag.login);
	else
		around->older = verdict != VERDICT_ERROR;
}

void surroundings_free(struct surroundings *around)
{
	survey_free(around->survey);
	if (around->net)
		net_rules_free(around->net);
	if (around->spec)
		spec_free(around->spec);
	policy_free(around->policy);
}
