/* The report's page. All text from outside passes put_text(). Write errors show at the end. */
#include "cli/history/usage.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "cli/render/table.h"
#include "lib/base/array.h"
#include "lib/base/draft.h"

#define put(...) ((void)fprintf(out, __VA_ARGS__))
#define TABLE_END "</tbody></table></div>\n"
#define SHOWN_LIMITED 15

/* clang-format off */
static const char page_style[] =
	":root{color-scheme:light dark;--ink:#1c2430;--soft:#5b6675;--line:#dfe3e9;--card:#f5f7fa;"
		"--paper:#fff;--bad:#c62f2f}"
	"@media screen and (prefers-color-scheme:dark){:root{--ink:#e4e8ee;--soft:#9aa5b4;"
		"--line:#333b47;--card:#1d232c;--paper:#14181e;--bad:#ff7b72}}"
	"body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
		"max-width:1120px;margin:0 auto;padding:32px 20px}"
	"h1{font-size:28px;margin:0}.host{margin-top:64px}h2{font-size:19px;margin:40px 0 4px}"
	"p{color:var(--soft);margin:4px 0 12px}a{color:inherit;text-decoration-color:var(--line)}"
	".tiles,.plots{display:grid;gap:12px;margin:16px 0}"
	".tiles{grid-template-columns:repeat(auto-fit,minmax(130px,1fr));margin-top:24px}"
	".plots{grid-template-columns:repeat(auto-fit,minmax(280px,1fr))}"
	".tiles div,pre,.trial{background:var(--card);border-radius:8px;padding:12px 16px}"
	".tiles div{color:var(--soft);font-size:13px}"
	".tiles b{display:block;font-size:26px;color:var(--ink)}"
	".trial{border-left:4px solid #d9962b;color:var(--ink);margin-top:16px}"
	"pre{overflow-x:auto;font-size:13px;margin:12px 0}"
	"figure{margin:0;break-inside:avoid}figcaption{color:var(--soft);font-size:13px}"
	"figcaption b{color:var(--ink);font-size:15px;margin-right:4px}"
	"text{font-size:10px;fill:var(--soft)}.note{fill:var(--ink)}"
	".f0{fill:#4a84d0}.f1{fill:#2f9e8a}.f2{fill:#8f74cc}.whole .use{fill:#8a93a180}"
	".grid,.cap,.hit{fill:none;vector-effect:non-scaling-stroke}.grid{stroke:var(--line)}"
	".cap{stroke:var(--soft);stroke-dasharray:3 2}.hit{stroke:var(--bad);stroke-width:1.5}"
	".spark{width:120px;height:26px;vertical-align:middle;margin-left:8px}"
	".wide{overflow-x:auto}table{border-collapse:collapse;width:100%;font-size:13px;"
		"font-variant-numeric:tabular-nums}"
	"th,td{padding:5px 8px;text-align:right;white-space:nowrap;"
		"border-bottom:1px solid var(--line)}"
	"thead th{color:var(--soft);font-weight:500;white-space:normal;vertical-align:bottom}"
	"tr>:first-child,.words{text-align:left}td.words{white-space:normal;overflow-wrap:anywhere}"
	"tbody th{font-weight:600}tr{break-inside:avoid}tr:target{background:var(--card)}"
	"small,.none{color:var(--soft)}.bad{color:var(--bad);font-weight:600}"
	"summary{cursor:pointer;margin-top:8px;color:var(--soft)}footer{margin-top:32px;font-size:13px}";
/* clang-format on */

static void put_text(FILE *out, const char *text)
{
	char escaped[4 * NAME_MAX + 1];

	for (const char *c = text_escape(escaped, sizeof(escaped), text); *c; c++) {
		if (strchr("<>&\"'", *c))
			put("&#%d;", *c);
		else
			put("%c", *c);
	}
}

static struct short_text grouped(int64_t number)
{
	struct short_text digits, out = { "" };
	size_t used = 0;

	text_format(digits.text, sizeof(digits.text), "%" PRId64, number);
	for (const char *c = digits.text; *c; c++) {
		out.text[used++] = *c;
		if (c[1] && strlen(c + 1) % 3 == 0)
			out.text[used++] = ',';
	}
	return out;
}

static struct short_text cpu_time(const struct usage *usage)
{
	int64_t seconds = usage->cpu / 100;
	struct short_text out;

	if (seconds < (int64_t)10 * 3600)
		return table_cpu_time(usage_cpu_time(usage));
	text_format(out.text, sizeof(out.text), "%sh", grouped(seconds / 3600).text);
	return out;
}

static void put_count(FILE *out, int64_t count, int64_t in_trial)
{
	put("<td class=\"%s\">%s", count ? "bad" : "none", grouped(count).text);
	if (in_trial)
		put(" <small>(%s)</small>", grouped(in_trial).text);
}

static void put_hits(FILE *out, const struct usage *usage)
{
	put_count(out, usage->counts[COUNT_REFUSALS], usage->counts[COUNT_WOULD_REFUSE]);
	put_count(out, usage->counts[COUNT_KILLS], usage->counts[COUNT_WOULD_KILL]);
}

static void put_tiles(FILE *out, const struct usage *all)
{
	const int64_t *counts = all->counts;

	put("<div class=\"tiles\"><div><b>%s</b>accounts</div><div><b>%s</b>logins</div>"
	    "<div><b>%s</b>of CPU time</div><div><b>%s</b>requests refused</div>"
	    "<div><b>%s</b>processes killed</div><div><b>%s</b>logins refused</div></div>\n",
	    grouped((int64_t)all->member_count).text, grouped(counts[COUNT_LOGINS]).text,
	    cpu_time(all).text, grouped(counts[COUNT_REFUSALS]).text,
	    grouped(counts[COUNT_KILLS]).text, grouped(counts[COUNT_REFUSED_LOGINS]).text);
	if (all->trial || counts[COUNT_WOULD_REFUSE] || counts[COUNT_WOULD_KILL])
		put("<p class=\"trial\">Some limits were on trial (<code>enforce = false</code>). "
		    "Enforced, they would have refused %s requests and killed %s times. The tables "
		    "give such figures in brackets.</p>\n",
		    grouped(counts[COUNT_WOULD_REFUSE]).text,
		    grouped(counts[COUNT_WOULD_KILL]).text);
}

static void put_timelines(FILE *out, const struct summary *summary, const struct usage *set)
{
	/* A single account has limits to show. */
	const struct usage *usage = set->member_count == 1 ? set->members[0] : set;

	put("<div class=\"plots\">");
	for (enum sample_figure figure = 0; figure < FIGURE_COUNT; figure++)
		plot_timeline(out, summary, usage, figure);
	put("</div>\n");
}

static void put_host_load(FILE *out, const struct summary *summary)
{
	if (summary->load.hour_count == 0)
		return;
	put("<h2>The whole host</h2><p>In colour these accounts, in grey everything else, and "
	    "dashed what the host has. "
	    "It is recorded only while one of the accounts is active.</p><div class=\"plots\">");
	for (enum sample_figure figure = 0; figure < FIGURE_COUNT; figure++)
		plot_timeline(out, summary, &summary->whole, figure);
	put("</div><h2>Who led in the worst hours</h2><p>The figures are of each hour's worst "
	    "minute, which "
	    "<code>sandlock top --at</code> shows. Each account is named with its busiest "
	    "command.</p>"
	    "<div class=\"wide\"><table><thead><tr><th>Worst minute<th>Load<th>Pressure on "
	    "CPU/memory/I/O<th>CPU: accounts + else"
	    "<th>Memory: accounts + else<th class=\"words\">Most CPU<th class=\"words\">Most "
	    "memory<th class=\"words\">Most disk I/O</thead><tbody>\n");
	for (size_t i = 0; i < summary->load.hour_count; i++) {
		const struct worst_row row = worst_row(&summary->load.hours[i]);

		for (size_t cell = 0; cell < ARRAY_SIZE(row.cells); cell++) {
			put("%s", cell == 0 ? "<tr><th>"
				  : cell < ARRAY_SIZE(row.cells) - LEAD_COUNT
					  ? "<td>"
					  : "<td class=\"words\">");
			put_text(out, row.cells[cell]);
		}
	}
	put(TABLE_END);
}

static void put_served(FILE *out, const struct usage *all)
{
	if (!all->measured)
		return;
	put("<h2>Limits that would have served</h2><p>Under these, 95%% or 99%% of the accounts "
	    "would "
	    "never have met a limit. An account that a limit held back may have wanted more than "
	    "it "
	    "shows.</p><div class=\"plots\">");
	for (enum sample_figure figure = 0; figure < FIGURE_COUNT; figure++)
		plot_peaks(out, all, figure);
	put("</div><pre>");
	for (size_t i = 0; i < SHARE_COUNT; i++)
		put("max_memory = \"%s\"; max_cpu = %" PRId64 "; max_processes = %" PRId64
		    ";  <small># %d%% of the accounts</small>\n",
		    figure_limit_text(FIGURE_MEMORY, all->served[i][FIGURE_MEMORY]).text,
		    all->served[i][FIGURE_CPU], all->served[i][FIGURE_PROCESSES], usage_shares[i]);
	put("</pre>\n");
}

static int by_harm(const void *one, const void *other, void *accounts)
{
	static const enum usage_count order[] = { COUNT_KILLS, COUNT_WOULD_KILL, COUNT_REFUSALS,
						  COUNT_WOULD_REFUSE, COUNT_REFUSED_LOGINS };
	size_t first = *(const size_t *)one, second = *(const size_t *)other;
	const int64_t *a = ((struct usage **)accounts)[first]->counts;
	const int64_t *b = ((struct usage **)accounts)[second]->counts;

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		if (a[order[i]] != b[order[i]])
			return a[order[i]] < b[order[i]] ? 1 : -1;
	return (first > second) - (first < second);
}

static void put_limited_rows(FILE *out, const struct usage_list *accounts, const size_t *indexes,
			     size_t count)
{
	put("<div class=\"wide\"><table><thead><tr><th>Account<th>Refusals<th>Kills<th>Logins ended"
	    "<th>Logins refused<th>Last time<th class=\"words\">What happened "
	    "then</thead><tbody>\n");
	for (size_t i = 0; i < count; i++) {
		const struct usage *usage = accounts->items[indexes[i]];

		put("<tr><th><a href=\"#a%zu\">", usage->number);
		put_text(out, usage->name);
		put("</a>");
		put_hits(out, usage);
		put_count(out, usage->counts[COUNT_ENDED], 0);
		put_count(out, usage->counts[COUNT_REFUSED_LOGINS], 0);
		put("<td>%s<td class=\"words\">",
		    archive_time(usage->last_hit_time, "%-d %b %R").text);
		put_text(out, usage->last_hit);
		put("\n");
	}
	put(TABLE_END);
}

static int put_limited(FILE *out, const struct usage_list *accounts, struct error *err)
{
	AUTO_FREE size_t *indexes = calloc(accounts->count + 1, sizeof(*indexes));
	size_t count = 0;

	if (!indexes)
		return fail_memory(err);
	for (size_t i = 0; i < accounts->count; i++)
		if (accounts->items[i]->last_hit[0])
			indexes[count++] = i;
	qsort_r(indexes, count, sizeof(*indexes), by_harm, accounts->items);
	put("<h2>Who was refused or killed</h2>");
	if (count == 0) {
		put("<p>Nobody.</p>\n");
		return 0;
	}
	put("<p>%zu of %zu, with the most kills first.</p>", count, accounts->count);
	put_limited_rows(out, accounts, indexes, MIN(count, SHOWN_LIMITED));
	if (count <= SHOWN_LIMITED)
		return 0;
	put("<details><summary>%zu more</summary>", count - SHOWN_LIMITED);
	put_limited_rows(out, accounts, indexes + SHOWN_LIMITED, count - SHOWN_LIMITED);
	put("</details>\n");
	return 0;
}

static void put_row(FILE *out, const struct usage *usage)
{
	put("<th>");
	put_text(out, usage->name);
	if (usage->members)
		put("<td>%zu", usage->member_count);
	put("<td>%s<td>%s", grouped(usage->counts[COUNT_LOGINS]).text, cpu_time(usage).text);
	for (enum sample_figure figure = 0; figure < FIGURE_COUNT; figure++) {
		put("<td>%s", figure_text(figure, usage->peak[figure]).text);
		if (usage->limit[figure])
			put(" <small>/ %s</small>", figure_text(figure, usage->limit[figure]).text);
		plot_spark(out, usage, figure);
	}
	put_hits(out, usage);
	if (usage->members)
		put("<td>");
	for (size_t i = 0; usage->measured && i < SHARE_COUNT; i++)
		put("%s<small>%d%%:</small> %s, %s, %s", i ? "<br>" : "", usage_shares[i],
		    figure_limit_text(FIGURE_MEMORY, usage->served[i][FIGURE_MEMORY]).text,
		    figure_limit_text(FIGURE_CPU, usage->served[i][FIGURE_CPU]).text,
		    figure_limit_text(FIGURE_PROCESSES, usage->served[i][FIGURE_PROCESSES]).text);
	put("\n");
}

static void put_list(FILE *out, const struct usage_list *list, enum usage_kind kind,
		     const char *title)
{
	bool sets = kind != USAGE_ACCOUNT;

	if (list->count == 0)
		return;
	put("<h2>%ss</h2><p>%s</p><div class=\"wide\"><table><thead><tr><th>%s%s<th>Logins<th>CPU "
	    "time"
	    "<th>Peak memory<th>Peak CPU<th>Peak processes<th>Refusals<th>Kills%s</thead><tbody>\n",
	    title,
	    kind == USAGE_HOST ? "The confined accounts of each, and the limits for each account "
				 "that would have served there."
	    : sets ? "The sum over today's members, and the limits for each member that would have "
		     "served."
		   : "Each peak and its limit. In the plots the dashed line is the limit, and a "
		     "red "
		     "mark is a refusal or a kill.",
	    title, sets ? "<th>Accounts" : "", sets ? "<th>Would have served" : "");
	for (size_t i = 0; i < list->count; i++) {
		if (sets)
			put("<tr>");
		else
			put("<tr id=\"a%zu\">", list->items[i]->number);
		put_row(out, list->items[i]);
	}
	put(TABLE_END);
}

static void put_title(FILE *out, const struct selection *selection, const char *host)
{
	put("Use of ");
	put_text(out, host);
	if (!selection->group && !selection->name)
		return;
	put(" by ");
	put_text(out, selection->group ? selection->group : selection->name);
	for (size_t i = 1; i < selection->name_count; i++) {
		put(", ");
		put_text(out, selection->names[i]);
	}
}

static int put_host(FILE *out, const struct summary *summary, struct error *err)
{
	const struct usage *all;

	if (summary->of[USAGE_HOST].count == 0) {
		put("<p>No records.</p>\n");
		return 0;
	}
	all = summary->of[USAGE_HOST].items[0];
	put_tiles(out, all);
	put("<h2>Use over time</h2><p>The most that the active accounts used together. "
	    "CPU is in percent of one core.</p>");
	put_timelines(out, summary, all);
	put_host_load(out, summary);
	put_served(out, all);
	if (put_limited(out, &summary->of[USAGE_ACCOUNT], err) < 0)
		return -1;
	put_list(out, &summary->of[USAGE_POOL], USAGE_POOL, "Pool");
	put_list(out, &summary->of[USAGE_GROUP], USAGE_GROUP, "Group");
	put_list(out, &summary->of[USAGE_ACCOUNT], USAGE_ACCOUNT, "Account");
	return 0;
}

/* With several hosts, a table of them all comes first, and then each as if it were alone. */
static int put_page(FILE *out, const struct summaries *report, const struct selection *selection,
		    struct error *err)
{
	const char *name = report->hosts->store->host;
	struct short_text several;

	text_format(several.text, sizeof(several.text), "%zu hosts", report->count);
	name = report->count > 1 ? several.text : name;
	put("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
	    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	    "style-src 'unsafe-inline'\">\n"
	    "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n<title>");
	put_title(out, selection, name);
	put("</title>\n<style>%s</style></head>\n<body><h1>", page_style);
	put_title(out, selection, name);
	put("</h1><p>%s to %s</p>\n", archive_time(report->from, "%-d %B %Y, %R").text,
	    archive_time(report->to, "%-d %B %Y, %R %Z").text);
	if (report->count > 1)
		put_list(out, &report->rows[USAGE_HOST], USAGE_HOST, "Host");
	for (size_t i = 0; i < report->count; i++) {
		if (report->count > 1) {
			put("<h1 class=\"host\">");
			put_text(out, report->hosts[i].store->host);
			put("</h1>");
		}
		if (put_host(out, &report->hosts[i], err) < 0)
			return -1;
	}
	put("<footer><p>Made by <code>sandlock report</code> " SANDLOCK_VERSION
	    " from about a sample a minute of each active account.</p></footer></body></html>\n");
	return 0;
}

/* Closes the file. */
static int write_page(FILE *out, const struct summaries *report, const struct selection *selection,
		      const char *path, struct error *err)
{
	int result;
	bool whole;

	if (!out)
		return fail_errno(err, "cannot write %s", path);
	result = put_page(out, report, selection, err);
	whole = !ferror(out);
	return (fclose(out) != 0 || !whole) && result == 0
		       ? fail_errno(err, "cannot write %s", path)
		       : result;
}

int page_save(const struct summaries *report, const struct selection *selection, const char *path,
	      struct error *err)
{
	mode_t mask = umask(0);
	struct stat old = { .st_mode = S_IFREG | (0666 & ~mask) };
	AUTO_DRAFT struct draft draft = { 0 };

	umask(mask);
	if (strcmp(path, "-") == 0)
		return put_page(stdout, report, selection, err);
	/* A link, a pipe or a device is written to, not replaced. */
	if (lstat(path, &old) == 0 && !S_ISREG(old.st_mode))
		return write_page(fopen(path, "we"), report, selection, path, err);
	if (draft_open_random(&draft, AT_FDCWD, path, 0600) < 0 ||
	    fchmod(draft.fd, old.st_mode & 0777) < 0)
		return fail_errno(err, "cannot write %s", path);
	if (write_page(fdopen(dup(draft.fd), "w"), report, selection, path, err) < 0)
		return -1;
	return draft_commit(&draft, path, DRAFT_CACHED) < 0
		       ? fail_errno(err, "cannot write %s", path)
		       : 0;
}
