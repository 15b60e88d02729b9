# Usage: awk -f settings-to-mdoc.awk docs/reference/settings.md PAGE
# Prints a man page, with the settings in place of the comment @SETTINGS@, and their flags in place
# of @FLAGS@. POSIX awk only.

function fail(why) {
	print FILENAME ":" FNR ": " why | "cat >&2"
	exit 1
}

function trim(text) {
	sub(/^ +/, "", text)
	sub(/ +$/, "", text)
	return text
}

# In a replacement, awks disagree about backslashes.
function replace(text, old, new,    done, at) {
	while ((at = index(text, old))) {
		done = done substr(text, 1, at - 1) new
		text = substr(text, at + length(old))
	}
	return done text
}

# Markdown as a line of text: code is bold, and a link keeps its words.
function roff(text,    link, parts, count, i, line) {
	while (match(text, /\[[^][]*\]\([^)]*\)/)) {
		link = substr(text, RSTART + 1, RLENGTH)
		text = substr(text, 1, RSTART - 1) substr(link, 1, index(link, "]") - 1) \
			substr(text, RSTART + RLENGTH)
	}
	count = split(replace(replace(text, "\\", "\\e"), "\"", "\\(dq"), parts, "`")
	if (count % 2 == 0)
		fail("a backquote has no partner")
	for (i = 1; i <= count; i++)
		line = line (i % 2 ? parts[i] : "\\fB" replace(parts[i], "-", "\\-") "\\fP")
	return line
}

# A line for each sentence, none of which can be taken for a macro.
function prose(text) {
	return "\\&" replace(roff(text), ". ", ".\n\\&") "\n"
}

function end_list() {
	if (in_list)
		settings = settings ".El\n"
	in_list = 0
}

function add_flag(name, other) {
	gsub(/_/, "-", name)
	gsub(/`/, "", other)
	flags = flags (flags_heading == heading ? " ,\n" : (flags ? " .\n" : "") ".It " heading "\n")
	flags_heading = heading
	flags = flags ".Fl -" name (other ? " Pq Fl " substr(other, 2) : "")
}

function add_row(    cells, i, name, value) {
	if (split(replace($0, "\\|", "\001"), cells, "|") != 7)
		fail("a row needs five cells: setting, value, default, flag and meaning")
	for (i = 2; i <= 6; i++)
		cells[i] = trim(replace(cells[i], "\001", "|"))
	if (cells[2] !~ /^`[a-z0-9_]+`$/ || !cells[3] || !cells[4] || !cells[6])
		fail("a row needs one `setting`, its value, its default and its meaning")
	name = replace(cells[2], "`", "")
	value = cells[3] ~ /`/ ? roff(cells[3]) : "Ar " cells[3]
	if (!in_list)
		settings = settings ".Bl -tag -width Ds\n"
	in_list = 1
	settings = settings ".It Cm " name " No = " value "\n" prose(cells[6])
	if (cells[4] != "off")
		settings = settings prose("The default is " cells[4] ".")
	if (cells[5] != "none")
		add_flag(name, cells[5])
}

FNR == NR {
	sub(/\r$/, "")
	if (/^## /) {
		end_list()
		heading = substr($0, 4)
		settings = settings ".Ss " heading "\n"
		gap = has_text = 0
	} else if (!heading || /^\| Setting \|/ || /^\|-/) {
		next
	} else if (/^\|/) {
		add_row()
		has_text = 1
	} else if (NF) {
		end_list()
		settings = settings (gap && has_text ? ".Pp\n" : "") prose(trim($0))
		has_text = 1
	}
	gap = !NF
	next
}

$0 == ".\\\" @SETTINGS@" {
	end_list()
	printf "%s", settings
	next
}

$0 == ".\\\" @FLAGS@" {
	print flags " ."
	next
}

{ print }
