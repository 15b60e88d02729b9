/* What the members move to and from storage. A process's figures pass to whoever waits for it. */
#include "supervisor/budget/disk_io.h"
#include "supervisor/budget/backend.h"

static bool read_disk(pid_t pid, struct disk_io *out)
{
	return proc_io(pid, IO_OF_DISKS, &out->read, &out->written);
}

static void add(struct disk_io *sum, struct disk_io part, int sign)
{
	sum->read += sign * part.read;
	sum->written += sign * part.written;
}

static void raise_to(struct sandbox *sandbox, struct member *member, struct disk_io now)
{
	add(&sandbox->meter.disk, member->disk, -1);
	member->disk.read = MAX(member->disk.read, now.read);
	member->disk.written = MAX(member->disk.written, now.written);
	add(&sandbox->meter.disk, member->disk, 1);
}

void disk_io_arrive(struct sandbox *sandbox, const struct member *member)
{
	struct login *login = member->login;
	pid_t parent = member->stat.parent;

	if (login->members == 1 && !sandbox_is_run(sandbox))
		login->reaper = parent > 1 && read_disk(parent, &login->reaped) ? parent : 0;
}

bool disk_io_sample(struct sandbox *sandbox, struct member *member)
{
	struct disk_io now;

	if (sandbox_is_run(sandbox) || sandbox->backend->would_block(sandbox, member, FILES_STAT) ||
	    !read_disk(member->pid, &now))
		return false;
	raise_to(sandbox, member, now);
	return true;
}

void disk_io_part(struct sandbox *sandbox, struct member *member, bool reaped_inside)
{
	struct login *login = member->login;
	bool of_host = member->leader && login->reaper && member->stat.parent == login->reaper;
	struct disk_io now;

	if (reaped_inside) {
		add(&sandbox->meter.disk, member->disk, -1);
	} else if (!disk_io_sample(sandbox, member) && of_host && read_disk(login->reaper, &now)) {
		/* It is no zombie any more, so sshd or su has its last figures. */
		add(&now, login->reaped, -1);
		raise_to(sandbox, member, now);
	}
	if (of_host)
		add(&login->reaped, member->disk, 1);
}
