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

/** The pattern that spells out most of the tool's name decides, and of two such the stricter. With none, the owner is asked. */
export function ruleFor(tool: string, { tools, rules }: McpServerConfig): { rule: ToolRule; source: string } {
  if (tools && !tools.some((pattern) => fits(pattern, tool))) return { rule: 'deny', source: 'not in tools' }
  const weight = (pattern: string): number => (pattern.includes('*') ? pattern.replaceAll('*', '').length : 1000)
  const [best] = Object.entries(rules)
    .filter(([pattern]) => fits(pattern, tool))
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
