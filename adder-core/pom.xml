<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.adder</groupId>
    <artifactId>adder-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>adder-core</artifactId>
  <description>The Adder library: formats, text, architectures, the engine and the CPU back ends.</description>

  <properties>
    <javadoc.hidden>dev.adder.*</javadoc.hidden>
    <javadoc.classPath>false</javadoc.classPath>
    <module.name>dev.adder</module.name>
  </properties>

  <dependencies>
    <!-- Jackson 3 has its own package names, so it cannot clash with a host's Jackson 2. -->
    <dependency>
      <groupId>tools.jackson.core</groupId>
      <artifactId>jackson-core</artifactId>
      <version>3.3.0</version>
    </dependency>
    <dependency>
      <groupId>commons-io</groupId>
      <artifactId>commons-io</artifactId>
      <version>2.22.0</version>
    </dependency>
    <dependency>
      <groupId>com.networknt</groupId>
      <artifactId>json-schema-validator</artifactId>
      <version>3.0.9</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>exec-maven-plugin</artifactId>
        <executions>
          <execution>
            <id>native-kernels</id>
            <phase>generate-resources</phase>
            <goals>
              <goal>exec</goal>
            </goals>
            <configuration>
              <executable>sh</executable>
              <arguments>
                <argument>${project.basedir}/src/main/c/build.sh</argument>
                <argument>${project.build.outputDirectory}/dev/adder/backend/cpu</argument>
              </arguments>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <executions>
          <execution>
            <!-- Other back ends inherit the conformance suite from this jar. -->
            <goals>
              <goal>test-jar</goal>
            </goals>
            <configuration>
              <archive combine.self="override"/>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
