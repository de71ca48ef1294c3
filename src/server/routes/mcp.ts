// The host's MCP servers. They are added and removed as settings.

import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import * as z from 'zod'
import { isInUse } from '../../broker/mcp/policy.js'
import { Toolbox } from '../../broker/mcp/toolbox.js'
import { HutchError } from '../../protocol/errors.js'
import { variablesSchema } from '../../protocol/network-api.js'
import { inline } from '../../protocol/plain-text.js'
import { mcpServerInfoSchema, storedCredentialSchema } from '../../protocol/settings-api.js'
import type { Auditor } from '../../store/audit.js'
import type { McpServerConfig } from '../../store/config-schema.js'
import { LOCAL_PROJECT } from '../../store/projects.js'
import { ownerOnly as middleware, withLent } from '../access.js'
import type { Core } from '../core.js'
import { answersJson, answersNothing, clientSignal, type Env, jsonBody, router } from '../http.js'

const params = z.object({ name: z.string().max(100) })

export function mcpRoutes({ broker, config, settings }: Core): OpenAPIHono<Env> {
  const { logins, credentials } = broker
  const audit: Auditor = (decision) => broker.audit.record({ project: LOCAL_PROJECT, sandboxId: null }, decision)
  const app = router()

  function serverOf(name: string): McpServerConfig {
    const [, server] = Object.entries(config().mcp.servers).find(([other]) => other === name) ?? []
    if (server) return server
    throw new HutchError('not_found', `There is no MCP server "${inline(name)}".`, '"hutch mcp list" shows them.')
  }

  app.openapi(
    createRoute({
      method: 'post',
      path: '/mcp/surveys',
      summary: 'Connect to the servers, and list their tools',
      middleware,
      request: { body: jsonBody(z.object({ variables: variablesSchema, name: z.string().optional() })) },
      responses: answersJson('Each server, or the one that is named.', z.array(mcpServerInfoSchema)),
    }),
    async (c) => {
      const { variables, name } = c.req.valid('json')
      const { mcp, ...rest } = config()
      const servers = name === undefined ? mcp.servers : { [name]: serverOf(name) }
      const toolbox = new Toolbox({ ...broker, config: () => ({ ...rest, mcp: { ...mcp, servers } }) }, audit)
      return c.json(await toolbox.describe(withLent(c, variables), clientSignal(c)).finally(() => toolbox.close()))
    },
  )

  app.openapi(
    createRoute({
      method: 'post',
      path: '/mcp/servers/{name}/login',
      summary: 'Begin a login',
      middleware,
      request: { params, body: jsonBody(z.object({ redirectUrl: z.url() })) },
      responses: answersJson("The page for the owner's browser.", z.object({ url: z.string() })),
    }),
    async (c) => {
      const { name } = c.req.valid('param')
      const server = serverOf(name)
      if (!server.url || server.token) {
        const why = server.url ? 'has a token' : 'runs in the guest'
        throw new HutchError(
          'invalid_argument',
          `The server ${name} ${why}, and so needs no login.`,
          '"hutch mcp list" checks it.',
        )
      }
      if (!isInUse(name, config())) {
        const hint = 'Run "hutch config set connectivity direct" first.'
        throw new HutchError(
          'permission_denied',
          `Connectivity is ${config().connectivity}, which leaves ${name} out.`,
          hint,
        )
      }
      return c.json({ url: await logins.begin(name, server, c.req.valid('json').redirectUrl) })
    },
  )

  app.openapi(
    createRoute({
      method: 'put',
      path: '/mcp/servers/{name}/login',
      summary: 'Finish a login, with the address that the browser was sent to',
      middleware,
      request: { params, body: jsonBody(z.object({ redirect: z.string().max(16_384) })) },
      responses: answersJson('Where its tokens are kept.', storedCredentialSchema),
    }),
    async (c) => c.json(await logins.finish(c.req.valid('param').name, c.req.valid('json').redirect)),
  )

  app.openapi(
    createRoute({
      method: 'delete',
      path: '/mcp/servers/{name}',
      summary: 'Remove a server, with its login and the token that was stored for it',
      middleware,
      request: { params },
      responses: answersNothing,
    }),
    async (c) => {
      const { name } = c.req.valid('param')
      serverOf(name)
      settings.change([{ key: ['mcp', 'servers', name], yaml: null }])
      await logins.forget(name)
      await credentials.remove(`mcp.${name}.token`)
      return c.body(null, 204)
    },
  )

  return app
}
