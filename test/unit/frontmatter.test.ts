import { expect, test } from 'vitest'
import { parseFrontmatter } from '../../src/guest/harness/skills/frontmatter.js'

test.each([
  ['description: Use when: a PDF, see https://a.test/#b', 'Use when: a PDF, see https://a.test/#b'],
  ['description: Fixes #12 # a comment', 'Fixes #12'],
  ['description: one\n  two: three', 'one two: three'],
  ['description:\n  one\n  two', 'one two'],
  ['description: >-\n  one # two\n\n  name: three', 'one # two name: three'],
  ['description: | # why\n  one\n  ---\n  two', 'one --- two'],
  ['description: "a \\"b\\": \\u00e9\\n\\\\n\n  c\\\n  d" # e', 'a "b": é \\n cd'],
  ["description: 'it''s # here'", "it's # here"],
  ['description: "Quoted" at the start', '"Quoted" at the start'],
  ['# why\n"Description" : one\nmetadata:\n  description: two\n  name: three', 'one'],
])('the description of %j', (field, description) => {
  const fields = parseFrontmatter(`---\n${field}\nname: pdf\n--- \ndescription: the body`)
  expect([fields.get('name'), fields.get('description')]).toEqual(['pdf', description])
})

test.each(['description: a', '---\ndescription: a', '# Title\n---\ndescription: a\n---', '---\n---'])(
  '%j has no fields',
  (text) => {
    expect(parseFrontmatter(text).size).toBe(0)
  },
)
