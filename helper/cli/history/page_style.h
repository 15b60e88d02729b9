/* The style sheet of the report's page. */
#pragma once

/* clang-format off */
static const char page_style[] =
	":root{color-scheme:light dark;--ink:#1c2430;--soft:#5b6675;--line:#dfe3e9;--card:#f5f7fa;"
		"--paper:#fff;--bad:#c62f2f}"
	"@media screen and (prefers-color-scheme:dark){:root{--ink:#e4e8ee;--soft:#9aa5b4;"
		"--line:#333b47;--card:#1d232c;--paper:#14181e;--bad:#ff7b72}}"
	"body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
		"max-width:1120px;margin:0 auto;padding:32px 20px}"
	"h1{font-size:28px;margin:0}h2{font-size:19px;margin:40px 0 4px}"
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
	".f0{fill:#4a84d0}.f1{fill:#2f9e8a}.f2{fill:#8f74cc}"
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
