import * as z from 'zod'
import { rulesSchema } from '../../protocol/network-api.js'
import { envsSchema, guestPathSchema, withoutNul } from '../../protocol/schemas.js'
import { ancestorsOf, pathProblem, WORKSPACE } from '../../protocol/workspace.js'
import { noList, only } from './fields.js'

const MAX_FILES = 1000
const MAX_SET_UP_BYTES = 64 * 1024

const filePathSchema = z.string().superRefine((path, context) => {
  const problem = path.startsWith(`${WORKSPACE}/`)
    ? pathProblem(path.slice(WORKSPACE.length + 1))
    : `it is not in ${WORKSPACE}`
  if (problem) context.addIssue({ code: 'custom', message: `cannot be used: ${problem}` })
})

const filesSchema = z
  .array(
    z.strictObject({
      type: z.literal('inline', 'is supported only as "inline"'),
      path: filePathSchema,
      data: z.base64(),
    }),
  )
  .max(MAX_FILES)
  .refine((files) => {
    const paths = new Set(files.map(({ path }) => path.slice(WORKSPACE.length + 1)))
    return paths.size === files.length && ![...paths].flatMap(ancestorsOf).some((folder) => paths.has(folder))
  }, 'must not name a path twice, nor as both a file and a folder')
export type InlineFile = z.output<typeof filesSchema>[number]

const setUpSchema = z
  .array(z.strictObject({ command: withoutNul(MAX_SET_UP_BYTES).min(1), cwd: guestPathSchema.nullish() }))
  .max(100)
  .refine((commands) => Buffer.byteLength(JSON.stringify(commands)) <= MAX_SET_UP_BYTES, 'must be 64 KiB at most')

const accessSchema = z.enum(['enabled', 'disabled', 'restricted'])
const sizeSchema = z.enum(['small', 'medium', 'large'])
const noPackages = z.array(z.string()).max(0, 'is not supported. Use setup_commands, or a template').nullish()

const hostedSchema = z.strictObject({
  type: z.literal('openai_hosted'),
  /** The name of a Hutch template. */
  environment_template_id: z.string().max(256).nullish(),
  container_size: sizeSchema.nullish(),
  env: envsSchema.nullish(),
  files: filesSchema.nullish(),
  setup_commands: setUpSchema.nullish(),
  network: z
    .strictObject({ access: accessSchema, allowed_domains: rulesSchema.nullish(), blocked_domains: noList })
    .refine(({ access, allowed_domains }) => access === 'restricted' || !allowed_domains?.length, {
      path: ['allowed_domains'],
      error: 'needs the access "restricted"',
    })
    .nullish(),
  packages: z.strictObject({ npm: noPackages, python: noPackages, system: noPackages }).nullish(),
  desktop: z.strictObject({ enabled: only(false) }).nullish(),
  ...{ capability_directories: noList, plugins: noList, skills: noList },
})
export type HostedEnvironment = z.output<typeof hostedSchema>

const noneSchema = z.strictObject({ type: z.literal('none') })

export const environmentRequestSchema = z.discriminatedUnion(
  'type',
  [hostedSchema, noneSchema],
  'is supported only with the type "openai_hosted" or "none"',
)
export type EnvironmentRequest = z.output<typeof environmentRequestSchema>

const empty = z.array(z.string()).max(0)
const shown = {
  type: z.literal('openai_hosted'),
  container_size: sizeSchema.nullable(),
  network: z.object({ access: accessSchema, allowed_domains: z.array(z.string()) }),
  packages: z.object({ npm: empty, python: empty, system: empty }),
}

export const defaultEnvironmentSchema = z.union([
  noneSchema,
  z.object({
    ...shown,
    environment_template_id: z.string().optional(),
    desktop: z.null(),
    setup_commands: z.array(z.object({ command: z.string(), cwd: z.string().nullable() })).nullable(),
  }),
])

export const environmentSchema = z.union([
  noneSchema,
  z.object({
    ...{ ...shown, id: z.string(), capability_directories: empty, plugins: empty, skills: empty },
    files: z.array(z.object({ type: z.literal('inline'), id: z.string(), path: z.string(), size_bytes: z.number() })),
  }),
])
