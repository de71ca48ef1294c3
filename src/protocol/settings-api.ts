// The bodies of the HTTP API for a host's settings, credentials and MCP servers. Only its owner reaches them.
import * as z from 'zod'

export const settingSchema = z.object({
  key: z.string(),
  value: z.unknown(),
  /** `default`, or a file and a line. */
  source: z.string(),
})
export type Setting = z.output<typeof settingSchema>

export const settingChangesSchema = z
  .array(
    z.object({
      /** With dots, or as its parts. */
      key: z.union([z.string().max(512), z.array(z.string().max(256)).min(1).max(8)]),
      /** YAML, of which JSON is a part. Null removes the setting. */
      yaml: z.string().max(100_000).nullable(),
    }),
  )
  .max(100)
export type SettingChange = z.output<typeof settingChangesSchema>[number]

export const modelTrialSchema = z.object({
  model: z.string().min(1).max(256),
  key: z.string().max(16_384).optional(),
  /** As the setting of a provider. */
  bearer: z.boolean().optional(),
  /** In place of the provider's usual one. */
  baseUrl: z.string().max(2048).optional(),
})
export type ModelTrial = z.output<typeof modelTrialSchema>

export const storedCredentialSchema = z.object({
  reference: z.string(),
  /** Says that it is in a file, or could not be deleted from its store. */
  warning: z.string().optional(),
})
export type StoredCredential = z.output<typeof storedCredentialSchema>

export const credentialInfoSchema = z.object({
  reference: z.string(),
  /** Null for one that Hutch did not store. */
  storedAt: z.string().nullable(),
  /** The settings that refer to it. */
  usedBy: z.array(z.string()),
  /** After a check: null if it can be read, and else why not. */
  problem: z.string().nullable().optional(),
})
export type CredentialInfo = z.output<typeof credentialInfoSchema>

export const credentialMoveSchema = z.object({ from: z.string(), to: z.string() })
export type CredentialMove = z.output<typeof credentialMoveSchema>

export const toolRuleSchema = z.enum(['allow', 'ask', 'deny'])
export type ToolRule = z.output<typeof toolRuleSchema>

export const mcpServerInfoSchema = z.object({
  name: z.string(),
  /** Its URL, or its command. */
  address: z.string(),
  /** One that is `in-guest` starts with a session's turn. The connectivity mode leaves out one that is `off`. */
  state: z.enum(['ready', 'needs-login', 'down', 'in-guest', 'off']),
  problem: z.string().optional(),
  tools: z.array(z.object({ name: z.string(), rule: toolRuleSchema })),
})
export type McpServerInfo = z.output<typeof mcpServerInfoSchema>
