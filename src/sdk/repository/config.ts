// .hutch/config.yaml. It is loaded only for a repository that has one, since it needs YAML and schemas.
import * as z from 'zod'
import { rulesSchema, secretHostsSchema, secretNameSchema } from '../../protocol/network-api.js'
import { commandSchema, envsSchema } from '../../protocol/schemas.js'
import { resourcesSchema, servicesSchema, waitSchema } from '../../protocol/template-api.js'
import { YamlFile } from '../../protocol/yaml-file.js'
import { list, section, table } from '../../protocol/yaml-shapes.js'
import type { SavedText } from '../template/folder.js'

/** A line, or a list of them. YAML takes a bare line with ": " in it for a map. */
const lines = list(
  z.array(z.string('must be a line of shell. Put it in quotes if it has ": " in it')).min(1, 'must be a command'),
)
  .transform((all) => all.join('\n'))
  .pipe(commandSchema)

const configSchema = section({
  template: z.string().trim().min(1).max(256).optional(),
  resources: resourcesSchema,
  env: envsSchema.optional(),
  setup: z
    .preprocess(
      (value) => (typeof value === 'string' || Array.isArray(value) ? { command: value } : (value ?? undefined)),
      z
        .strictObject({
          command: lines,
          lockFiles: list(z.array(z.string().max(1024)).max(100)).optional(),
          cache: z.boolean().default(true),
          timeoutMs: waitSchema.optional(),
        })
        .optional(),
    )
    .optional(),
  services: z.preprocess((value) => value ?? {}, servicesSchema),
  network: section({ allow: list(rulesSchema) }),
  secrets: table(
    secretNameSchema,
    z.preprocess((value) => Object(value).hosts ?? value, list(secretHostsSchema)),
  ),
})
export type RepositoryConfig = z.output<typeof configSchema>

export const parseConfig = ({ name, text }: SavedText): RepositoryConfig =>
  new YamlFile(`.hutch/${name}`, text, 'docs/repositories.md lists what it may hold.')
    .withVariables()
    .withCommands()
    .parse(configSchema)
