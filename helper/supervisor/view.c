/* The supervisor's part in showing a smaller machine. No login asks for one yet. */
#include "supervisor/view.h"

void view_answer(const struct call *call, const struct view_plan *plan, const cpu_set_t *cores,
		 const struct shared *shared, const struct view_figures *figures)
{
	(void)plan, (void)cores, (void)shared, (void)figures;
	call_continue(call);
}

void view_refresh(const struct shared *shared, const struct view_figures *figures)
{
	(void)shared, (void)figures;
}
