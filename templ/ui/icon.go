package ui

// Icon is the name of a Lucide icon. The build embeds exactly those declared here.
type Icon string

// The icons.
const (
	IconAlert    Icon = "triangle-alert"
	IconAudit    Icon = "scroll-text"
	IconBan      Icon = "ban"
	IconBusy     Icon = "loader-circle"
	IconCheck    Icon = "circle-check"
	IconClock    Icon = "clock"
	IconClose    Icon = "x"
	IconDown     Icon = "arrow-down"
	IconFailed   Icon = "circle-x"
	IconHeld     Icon = "circle-pause"
	IconInfo     Icon = "info"
	IconKey      Icon = "key-round"
	IconMinion   Icon = "server"
	IconOffline  Icon = "unplug"
	IconOverview Icon = "layout-dashboard"
	IconPackage  Icon = "package"
	IconPlan     Icon = "clipboard-list"
	IconReboot   Icon = "power"
	IconRefresh  Icon = "refresh-cw"
	IconRollout  Icon = "rocket"
	IconSearch   Icon = "search"
	IconSecurity Icon = "shield-alert"
	IconSetup    Icon = "wrench"
	IconSignOut  Icon = "log-out"
	IconSkipped  Icon = "circle-minus"
	IconTodo     Icon = "circle"
	IconUnknown  Icon = "circle-question-mark"
	IconUp       Icon = "arrow-up"
)
