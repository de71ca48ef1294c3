import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { afterEach, expect, test, vi } from 'vitest'
import { installPackages } from '../../src/cli/packages.js'
import { folderWith } from '../support/folders.js'

afterEach(() => {
  vi.unstubAllEnvs()
  vi.restoreAllMocks()
})

const INSTALL = 'apt-get install --yes --no-install-recommends qemu-utils'

// The programs only have to be found. With no terminal to ask on, none of them may be run.
test.each([
  [['apt-get', 'sudo'], `Run: sudo apt-get update && sudo ${INSTALL}`],
  [['apt-get'], `Run as root: apt-get update && ${INSTALL}`],
  [['sudo'], "Those are Debian's names. Install their equivalents with your package manager."],
])('a user with %j and no terminal is told what to run', async (programs, hint) => {
  const bin = folderWith()
  for (const name of ['sh', ...programs]) symlinkSync('/bin/sh', join(bin, name))
  vi.stubEnv('PATH', bin)
  vi.spyOn(process, 'getuid').mockReturnValue(1000)
  await expect(installPackages(['qemu-utils'])).rejects.toMatchObject({ code: 'missing_dependency', hint })
})
