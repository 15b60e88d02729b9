/* account_tools: inside a login, this program stands in for passwd and crontab. */
#pragma once

int passwd_main(int argc, char **argv);
int crontab_main(int argc, char **argv);
