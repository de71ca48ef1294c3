import type { TransferPart } from '../protocol/file-schemas.js'
import type { Packet } from '../protocol/packets.js'
import { type BuildRequest, type TemplateSpec, templateSpecSchema } from '../protocol/template-api.js'
import { YamlFile } from '../protocol/yaml-file.js'
import { type Dockerfile, parseDockerfile } from '../templates/dockerfile/parse.js'
import { readContext } from '../templates/files/context.js'
import type { Spool } from '../templates/files/spool.js'
import type { Tree } from '../templates/files/tree.js'

/** What to build, with its files parsed. */
export interface BuildOrder extends Omit<BuildRequest, 'type' | 'dockerfile' | 'spec'> {
  dockerfile: Dockerfile
  spec: TemplateSpec
  readContext(spool: Spool): Promise<Tree>
  /** The caller's own `name:password`, for a build that has one image. */
  login?: string | undefined
}

const SPEC_HINT = 'docs/templates.md lists what template.yaml may hold.'

export function orderOf(
  { dockerfile, spec, ...request }: BuildRequest,
  context: AsyncIterable<Packet<TransferPart>>,
): BuildOrder {
  return {
    ...request,
    dockerfile: parseDockerfile(dockerfile.text, dockerfile.name),
    spec: spec
      ? new YamlFile(spec.name, spec.text, SPEC_HINT).withVariables().withCommands().parse(templateSpecSchema)
      : {},
    readContext: (spool) => readContext(context, spool),
  }
}
