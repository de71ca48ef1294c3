// How a program that passes requests on, as the MCP server does, gives up rights for those whom it serves.

/** What a caller on loopback has, and one from afar only with the flag `--allow-…` of that name. */
export const LIBERTIES = ['weak-isolation', 'client-urls', 'private-hosts'] as const
export type Liberty = (typeof LIBERTIES)[number]

/** Names those that a request does without, with commas between them. */
export const WITHHELD_HEADER = 'hutch-withheld'
