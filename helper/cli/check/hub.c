/*
 * Whether JupyterHub starts its servers through a PAM session. Its configuration is a program,
 * which is not run here, so only the lines that name a spawner are read.
 */
#include <fcntl.h>

#include "cli/check/parts.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/proc.h"

#define DEFAULT_CONFIG "jupyterhub_config.py"
#define DEBIAN_CONFIG "/etc/jupyterhub/config/jupyterhub_config.d/config.py"
#define USUAL_CONFIG "/etc/jupyterhub/" DEFAULT_CONFIG

static bool names_hub(const char *argument)
{
	const char *name = strrchr(argument, '/') ? strrchr(argument, '/') + 1 : argument;

	return strcmp(name, "jupyterhub") == 0 || strcmp(name, "jupyterhub.app") == 0;
}

/* False unless it is a hub of root's, outside any container. Others have to go through sudo. */
static bool find_config(const struct process *process, char config[PATH_MAX])
{
	char arguments[2 * PATH_MAX], folder[PATH_MAX] = "";
	const char *file = DEFAULT_CONFIG, *before = "", *dot;
	bool hub = false;
	size_t length;

	if (process->uid != 0 ||
	    !(text_starts(process->name, "python") || names_hub(process->name)) ||
	    proc_has_own(process->pid, "ns/pid"))
		return false;
	length = proc_arguments(process->pid, arguments, sizeof(arguments));
	for (const char *word = arguments; word < arguments + length; word += strlen(word) + 1) {
		hub |= names_hub(word) &&
		       (word == arguments || before == arguments || *before == '-');
		if (strcmp(before, "-f") == 0 || strcmp(before, "--config") == 0)
			file = word;
		else if (text_starts(word, "--config=") || text_starts(word, "-f="))
			file = strchr(word, '=') + 1;
		before = word;
	}
	if (!hub || (file[0] != '/' &&
		     path_read_link(AT_FDCWD, proc_path(process->pid, "cwd").text, folder) < 0))
		return false;
	/* Whatever the name ends in, the hub reads the file that ends in .py. */
	dot = strrchr(file, '.');
	length = dot && !strchr(dot, '/') ? (size_t)(dot - file) : strlen(file);
	return text_format(config, PATH_MAX, "%s%s%.*s.py", folder, folder[0] ? "/" : "",
			   (int)length, file);
}

/* What the last assignment to spawner_class says, or "" if there is none. */
static int read_spawner(const char *config, char *spawner, size_t size)
{
	AUTO_FCLOSE FILE *file = fd_open_stream(AT_FDCWD, config);
	AUTO_FREE char *line = NULL;
	size_t room = 0;

	spawner[0] = '\0';
	if (!file)
		return errno == ENOENT ? 0 : -1;
	while (getline(&line, &room, file) > 0) {
		const char *value;

		line[strcspn(line, "#\n")] = '\0';
		value = strstr(line, ".spawner_class");
		if (value && (value = strchr(value, '=')))
			text_format(spawner, size, "%s", value + strspn(value, "= \t"));
	}
	return ferror(file) ? -1 : 0;
}

static void check_config(struct check *check, const char *config, enum level level)
{
	/* These start the server on this host, and open no session. */
	static const char *const passing[] = { "localprocess", "simple", "default", "systemd" };
	char spawner[128];
	bool passes;

	if (read_spawner(config, spawner, sizeof(spawner)) < 0) {
		add_note(check, "JupyterHub: cannot read %s: %s", config, strerror(errno));
		return;
	}
	passes = !spawner[0];
	for (size_t i = 0; i < ARRAY_SIZE(passing); i++)
		passes |= strcasestr(spawner, passing[i]) != NULL;
	if (strstr(spawner, "SandlockSpawner"))
		check_pam_service(check, "runuser", "JupyterHub, which then starts no server");
	else if (passes)
		finding_fix(add_finding(check, level,
					"JupyterHub would start servers unconfined: %s names no "
					"spawner that opens a PAM session",
					config),
			    "copy the example sandlock_spawner.py to /etc/jupyterhub, append the "
			    "example jupyterhub_config.py to %s, and restart the hub",
			    config);
	else
		add_note(check,
			 "JupyterHub's servers are confined only if the spawner %s in %s opens a "
			 "PAM session",
			 spawner, config);
}

void check_hub_server(struct check *check, const struct process *process, const char *user)
{
	char config[PATH_MAX];
	struct process parent;

	if (process_read(process->parent, &parent) && find_config(&parent, config))
		finding_fix(add_problem(check,
					"JupyterHub runs a server of %s unconfined, as pid %d",
					user, process->pid),
			    "mend the hub's configuration, then stop that server from the hub");
}

void check_hub(struct check *check, const struct process_list *list)
{
	bool enabled = check_is_enabled(check), running = false;
	char config[PATH_MAX];

	check->report.area = AREA_SITE;
	for (size_t i = 0; i < list->count; i++) {
		if (!find_config(&list->items[i], config))
			continue;
		running = true;
		check_config(check, config, enabled ? LEVEL_PROBLEM : LEVEL_WARNING);
		if (proc_has_own(list->items[i].pid, "ns/mnt"))
			finding_fix(
				add_warning(check,
					    "JupyterHub has mounts of its own, so its logins "
					    "can be refused, or lack the host's /tmp and devices"),
				"install the example jupyterhub.override, and restart the hub");
	}
	if (!running && access("/etc/jupyterhub", F_OK) == 0)
		check_config(check, access(USUAL_CONFIG, F_OK) == 0 ? USUAL_CONFIG : DEBIAN_CONFIG,
			     LEVEL_WARNING);
}
