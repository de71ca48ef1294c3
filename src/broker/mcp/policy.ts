// Which servers and tools a session gets, and under what names.
import { createHash } from 'node:crypto'
import { fits } from '../../protocol/patterns.js'
import type { ToolRule } from '../../protocol/settings-api.js'
import type { Config } from '../../store/config.js'
import type { McpServerConfig } from '../../store/config-schema.js'

/** Whether the connectivity mode leaves a server in use. */
export function isInUse(name: string, { connectivity, mcp }: Config): boolean {
  const server = Object.hasOwn(mcp.servers, name) ? mcp.servers[name] : undefined
  if (!server) return false
  return { direct: true, gateway: name === mcp.gateway, offline: server.command !== undefined }[connectivity]
}

const STRICTEST_FIRST: ToolRule[] = ['deny', 'ask', 'allow']

const unprefixed = (pattern: string, server: string): string =>
  fits(`${server}__*`, pattern) ? pattern.slice(server.length + 2) : pattern

/** A pattern may have the server's own name of a tool, or the one that Hutch shows. */
function names(pattern: string, server: string, tool: string): boolean {
  const shown = unprefixed(offeredName(server, tool), server)
  return [tool, shown].some((name) => fits(pattern, name) || fits(unprefixed(pattern, server), name))
}

/** Whether a list of `server` and `server__tool` patterns has that tool, or with none any of that server's. */
export function isChosen(only: string[], server: string, tool?: string): boolean {
  return only.some((pattern) => {
    const [, ofServer = '', ofTool = '*'] = /^(.*?)(?:__(.*))?$/s.exec(pattern) ?? []
    return fits(ofServer, server) && (tool === undefined || names(ofTool, server, tool))
  })
}

/** Those that fit none of a server's tools, and so are likely mistyped. */
export function idlePatterns(server: string, listed: string[], { tools = [], rules }: McpServerConfig): string[] {
  return [...tools, ...Object.keys(rules)].filter((pattern) => !listed.some((tool) => names(pattern, server, tool)))
}

/** The pattern that spells out most of the tool's name decides, and of two such the stricter. With none, the owner is asked. */
export function ruleFor(
  server: string,
  tool: string,
  { tools, rules }: McpServerConfig,
): { rule: ToolRule; source: string } {
  if (tools && !tools.some((pattern) => names(pattern, server, tool))) return { rule: 'deny', source: 'not in tools' }
  const weight = (pattern: string): number =>
    pattern.includes('*') ? unprefixed(pattern, server).replaceAll('*', '').length : 1000
  const [best] = Object.entries(rules)
    .filter(([pattern]) => names(pattern, server, tool))
    .sort(
      ([a, one], [b, other]) => weight(b) - weight(a) || STRICTEST_FIRST.indexOf(one) - STRICTEST_FIRST.indexOf(other),
    )
  return best ? { rule: best[1], source: `${best[0]}: ${best[1]}` } : { rule: 'ask', source: 'default: ask' }
}

/** `server__tool`. Providers take 64 letters, digits, dashes and underscores, so any other name is made to fit. */
export function offeredName(server: string, tool: string): string {
  const name = `${server}__${tool}`
  if (/^[\w-]{1,64}$/.test(name)) return name
  return `${name.replace(/[^\w-]/g, '_').slice(0, 57)}_${createHash('sha256').update(tool).digest('hex').slice(0, 6)}`
}
