/* Switching between root's rights and the account's while the walls are built. */
#include "launch/builder/builder.h"

int builder_as_user(struct builder *b)
{
	if (rights_borrow(&b->user) < 0)
		return fail_errno(b->err, "cannot take the rights of %s", b->spec->account.name);
	return 0;
}

int builder_as_self(struct builder *b)
{
	return rights_return(&b->user) < 0 ? fail_errno(b->err, "cannot take root's rights back")
					   : 0;
}
