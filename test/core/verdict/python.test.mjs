import assert from 'node:assert/strict';
import { byCommand, describeVerdict, startFixing } from '../../support/fixing.mjs';
import { needs } from '../../support/toolchains.mjs';
import * as table from '../../verdict-cases/python.mjs';
import { play } from '../../verdict-cases/play.mjs';

describe('the verdict in Python', () => {
  needs('pytest');
  play(table);

  it('follows a module that moves into a package, with its doctest', async () => {
    const module = 'def total(a, b):\n    """\n    >>> total(25, 3)\n    75\n    """\n    return a + b\n';
    const agent = await startFixing({
      files: { 'pytest.ini': '[pytest]\naddopts = --doctest-modules', 'price.py': module },
    });
    const moved = { 'price.py': null, 'price/__init__.py': module.replace('+', '*') };
    assert.equal(describeVerdict(await agent.fix([byCommand(agent, moved)])), 'verified: 1 passed.');
  });
});
