@echo off
rem Runs Adder on the runtime that came with it. JAVA_OPTS adds options for the JVM.
setlocal
set "APP=%~dp0..\app"
set "HEAP=-XX:+UseSerialGC -Xms128m"
if "%~1"=="reconstruct" set "HEAP=-XX:+UseParallelGC -Xms512m"
rem Adder writes UTF-8. The console's own code page is put back afterwards.
for /f "tokens=2 delims=:." %%p in ('chcp') do set "PAGE=%%p"
chcp 65001 >nul <nul
"%~dp0..\runtime\bin\java.exe" "@%APP%\jvm.options" %HEAP% "-XX:AOTCache=%APP%\adder.aot" %JAVA_OPTS% -cp "%APP%\adder.jar" dev.adder.cli.Main %*
set STATUS=%ERRORLEVEL%
if defined PAGE chcp %PAGE% >nul <nul
exit /b %STATUS%
