import assert from 'node:assert/strict';
import { chmodSync, existsSync } from 'node:fs';
import { startProject } from '../../support/runs.mjs';
import { writeFiles } from '../../support/scratch.mjs';
import { DEBIAN_MAVEN_SETTINGS, needs } from '../../support/toolchains.mjs';

const coordinates = (name, group = 'shop', version = '1') =>
  `<groupId>${group}</groupId><artifactId>${name}</artifactId><version>${version}</version>`;
const pom = (body) => `<project><modelVersion>4.0.0</modelVersion>${body}</project>`;
const child = (name, body = '') =>
  pom(`<parent>${coordinates('all')}</parent><artifactId>${name}</artifactId>${body}`);
const testClass = (name, body) => `package shop; import org.junit.*;\npublic class ${name} {\n${body}\n}`;
const CART_TEST = 'core/src/test/java/shop/CartTest.java';

/** Some versions of Surefire wait ten seconds for each JVM that they fork. */
function startShop(files = {}, settings = {}) {
  const isOffline = existsSync(DEBIAN_MAVEN_SETTINGS);
  return startProject(
    {
      '.mvn/maven.config': isOffline ? `-o\n-s\n${DEBIAN_MAVEN_SETTINGS}\n` : '-B',
      '.mvn/jvm.config': '-XX:TieredStopAtLevel=1',
      'pom.xml': pom(`${coordinates('all')}<packaging>pom</packaging>
      <modules><module>core</module><module>web</module></modules>
      <properties><forkCount>0</forkCount><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
      <dependencies><dependency>${coordinates('junit', 'junit', isOffline ? '4.x' : '4.13.2')}</dependency></dependencies>`),
      'core/pom.xml': child('core'),
      'core/src/main/java/shop/Cart.java':
        'package shop; public class Cart {\nstatic int share(int n) { return 6 / n; } }',
      [CART_TEST]: testClass(
        'CartTest',
        `@Test public void carries() { System.out.println("my note"); Assert.assertEquals(2, Cart.share(2)); }
      @Test public void divides() { Cart.share(0); }
      @Test public void adds() {}
      @Ignore @Test public void later() {}`,
      ),
      'web/pom.xml': child(
        'web',
        `<dependencies><dependency>${coordinates('core')}</dependency></dependencies>`,
      ),
      'web/src/test/java/shop/CartTest.java': testClass(
        'CartTest',
        '@Test public void adds() { new Cart(); }',
      ),
      ...files,
    },
    settings,
  );
}

describe('run_tests with Maven', () => {
  needs('mvn');

  it('tests the modules after a failing one, and keys each test by module and file', async () => {
    const project = await startShop();
    const text = await project.run();
    assert.match(text, /^FAILED: 2 failed, 2 passed, 1 skipped\.\nIn core: /);
    assert.match(
      text,
      /✗ shop.CartTest > carries\n.*expected:<2> but was:<3>\nat core\S+CartTest.java:3\nIt printed:\nmy note\n/,
    );
    assert.match(text, /by zero\nat core\S+Cart.java:2\nat core\S+CartTest.java:4\n/);
    assert.deepEqual(
      (await project.ids()).filter((id) => id.endsWith('passed')),
      [
        `core | ${CART_TEST} | shop.CartTest > adds | passed`,
        'web | web/src/test/java/shop/CartTest.java | shop.CartTest > adds | passed',
      ],
    );

    writeFiles(project.root, { [CART_TEST]: testClass('CartTest', 'int n = gone;') });
    assert.match(
      await project.run(),
      /^FAILED: 1 error\.[^]*cannot find symbol\n.*variable gone[^]*\nat core\S+CartTest.java:3\n/,
    );
  });

  it('narrows to a module or a literal name', async () => {
    // The setting names the reports that are read anyway, and they must not count twice.
    const project = await startShop({}, { testReport: '**/TEST-*.xml' });
    assert.equal(await project.run('web'), 'PASSED: 1 passed.');
    assert.match(await project.run('', 'shop.CartTest > carries'), /^FAILED: 1 failed\./);
    assert.match(await project.run(CART_TEST, `-* $5 "a" & 'b'`), /^NO TESTS RAN/);
  });

  const QUITS = testClass('CartTest', '@Test public void quits() { System.exit(0); }');
  for (const testCommand of ['mvn test', 'mvn test -pl core -DforkCount=1']) {
    it(`does not call System.exit(0) a pass under "${testCommand}"`, async () => {
      assert.match(await (await startShop({ [CART_TEST]: QUITS }, { testCommand })).run(), /^INCOMPLETE/);
    });
  }

  it('does not pass when the failures are in no report', async () => {
    const project = await startShop({}, { testCommand: 'mvn test -pl core -DdisableXmlReport' });
    assert.match(await project.run(), /^NO REPORT/);
  });

  it('shows a broken hook as an error, through the wrapper', async () => {
    const hook =
      '@BeforeClass public static void open() { throw new Error("no database"); } @Test public void a() {}';
    const project = await startShop({
      [CART_TEST]: testClass('CartTest', hook),
      mvnw: '#!/bin/sh\necho wrapped\nexec mvn "$@"\n',
      'mvnw.cmd': '@echo wrapped\r\n@mvn %*\r\n',
    });
    chmodSync(project.path('mvnw'), 0o755);
    assert.match(
      await project.run(),
      /^FAILED: 1 error, 1 passed\.[^]*no database\nat core\S+CartTest.java:3/,
    );
    assert.match(project.printed(), /^wrapped/);
  });
});
