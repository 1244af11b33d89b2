description: Gradle from conda-forge, with its plugin portal and the mirrors that this host's Maven uses.
needs: [java]

conda: [gradle]  # Debian's is version 4

allow:
  - GET,HEAD plugins.gradle.org/m2
  - GET,HEAD plugins-artifacts.gradle.org

files:
  - {path: /usr/local/bin/gradle, link: /opt/conda/gradle/bin/gradle}
  # Gradle does not read Maven's settings.
  - path: ~/.gradle/init.d/mirrors.gradle
    content: |
      def file = new File(System.getProperty('user.home'), '.m2/settings.xml')
      def mirrors = !file.exists() ? [] : new groovy.xml.XmlSlurper().parse(file).mirrors.mirror.list()
      def named = { mirror -> mirror.mirrorOf.text().split(',')*.trim() }
      def mirror = mirrors.find { 'central' in named(it) } ?: mirrors.find {
          named(it).intersect(['*', 'external:*']) && !('!central' in named(it))
      }
      def redirect = { repositories ->
          repositories.withType(MavenArtifactRepository).configureEach { repository ->
              if (mirror != null && repository.url?.host in ['repo.maven.apache.org', 'repo1.maven.org']) {
                  repository.url = mirror.url.text()
                  repository.allowInsecureProtocol = mirror.url.text().startsWith('http:')
              }
          }
      }
      beforeSettings { settings ->
          redirect(settings.buildscript.repositories)
          redirect(settings.pluginManagement.repositories)
          redirect(settings.dependencyResolutionManagement.repositories)
      }
      allprojects { project ->
          redirect(project.buildscript.repositories)
          redirect(project.repositories)
      }

keep: [~/.gradle/caches]
